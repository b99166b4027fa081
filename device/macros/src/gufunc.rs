//! `#[gufunc]` and `#[ufunc]`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Error, ItemFn, LitStr, Pat, Result, ReturnType, Token, Type};

use crate::entry::{Choices, EntryPoint, Function};
use crate::signature::{Dim, Signature};
use crate::ungrouped;

/// The variants of `ndcuda_device::gufunc::Variant`, in its order.
const VARIANTS: [&str; 6] = ["direct", "staged", "small", "streamed", "serial", "tiled"];

/// `ndcuda_device::gufunc::staging::MAX_STAGED`.
const MAX_STAGED: usize = 8;

pub struct Arguments(LitStr, Choices);

impl Parse for Arguments {
    fn parse(input: ParseStream) -> Result<Self> {
        let missing = |error: Error| Error::new(error.span(), "expected a signature, such as \"(n)->()\"");
        let signature = input.parse().map_err(missing)?;
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
        Ok(Self(signature, input.parse()?))
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
enum Role {
    Value,
    View,
    Out,
    Returned,
}

struct Operand<'a> {
    name: String,
    role: Role,
    declared: &'a Type,
    dims: &'a [usize],
}

pub fn expand_ufunc(choices: Choices, item: ItemFn) -> Result<TokenStream> {
    let (inputs, outputs) = (item.sig.inputs.len(), returned_types(&item).len());
    if inputs == 0 || outputs == 0 {
        return Err(Error::new_spanned(
            &item.sig,
            "a ufunc takes at least one scalar and returns at least one",
        ));
    }
    let text = format!("{}->{}", vec!["()"; inputs].join(","), vec!["()"; outputs].join(","));
    expand(Arguments(LitStr::new(&text, item.sig.ident.span()), choices), item)
}

pub fn expand(Arguments(text, choices): Arguments, item: ItemFn) -> Result<TokenStream> {
    let signature = Signature::parse(&text.value()).map_err(|message| Error::new_spanned(&text, message))?;
    let function = Function::new(item, choices)?;
    if let syn::Safety::Unsafe(token) = function.item.sig.safety {
        return Err(Error::new_spanned(token, "a gufunc is safe to call, so it cannot be an `unsafe fn`"));
    }
    let team = function.parameters().first().is_some_and(|first| is_spelled(&first.ty, "Team"));
    let operands = match_operands(&function, &signature, team)?;

    let (device, marker, count) = (crate::device(), function.marker(), operands.len());
    let entries = VARIANTS.iter().enumerate().map(|(variant, &suffix)| EntryPoint {
        suffix,
        on_gpu: match suffix {
            "serial" => false,
            "staged" | "small" if count > MAX_STAGED => false,
            "small" | "streamed" => !team && !signature.dims.is_empty(),
            "tiled" => !team && signature.dims.is_empty(),
            _ => true,
        },
        block: match suffix {
            "tiled" => quote!(#device::gufunc::params::TiledParams<#count>),
            "staged" | "small" => quote!(#device::gufunc::staging::StagedParams<#count>),
            "serial" => quote!(#device::gufunc::serial::Fed<#count>),
            _ => quote!(#device::gufunc::params::Params<#count>),
        },
        body: match suffix {
            "tiled" => quote!(#device::gufunc::run_tiled::<#marker, #count>(block)),
            "staged" | "small" => quote!(#device::gufunc::run_staged::<#marker, #count, #variant>(block)),
            "serial" => quote!(#device::gufunc::serial::run::<#marker, #count>(block)),
            _ => quote!(#device::gufunc::run::<#marker, #count, #variant>(block)),
        },
    });
    let items: Vec<_> = operands.iter().map(Operand::item).collect();
    let (inputs, outputs) = items.split_at(signature.inputs);
    let described = function.expand(
        &entries.collect::<Vec<_>>(),
        &quote!(#device::gufunc::Gufunc<(#(#inputs,)*), (#(#outputs,)*), #marker>),
        &quote!(#device::gufunc::Gufunc::new::<#count>()),
    );
    let body = implement_body(&function, &signature, &operands, team);
    let instances = function.instance_markers();
    let first = instances.first().ok_or_else(|| {
        let message = "list the values of each parameter in the attribute, as in `T = [f32, f64]`";
        Error::new_spanned(&function.item.sig.generics, message)
    })?;
    Ok(quote! {
        #described
        #body

        unsafe impl #device::gufunc::Overloads for #first {
            const ALL: &'static [fn() -> #device::gufunc::Overload] =
                &[#(|| unsafe { #device::gufunc::Overload::of::<#instances, #count>() }),*];
        }
    })
}

/// Pairs the signature's operands with the function's parameters and results.
fn match_operands<'a>(
    function: &'a Function,
    signature: &'a Signature,
    team: bool,
) -> Result<Vec<Operand<'a>>> {
    let parameters = &function.parameters()[usize::from(team)..];
    let returned = returned_types(&function.item);
    let outputs = signature.cores.len() - signature.inputs;
    if parameters.len() + returned.len() != signature.cores.len() || returned.len() > outputs {
        let message = format!(
            "the signature has {} input(s) and {outputs} output(s), but the function takes {} operand(s) and returns {}",
            signature.inputs,
            parameters.len(),
            returned.len()
        );
        return Err(Error::new_spanned(&function.item.sig, message));
    }
    let operand = |(k, dims): (usize, &'a Vec<usize>)| {
        let (declared, role) = match parameters.get(k) {
            None => (returned[k - parameters.len()], Role::Returned),
            Some(parameter) if k >= signature.inputs => (&*parameter.ty, Role::Out),
            Some(parameter) if dims.is_empty() && !is_spelled(&parameter.ty, "View") => {
                (&*parameter.ty, Role::Value)
            }
            Some(parameter) => (&*parameter.ty, Role::View),
        };
        if role == Role::Returned && !dims.is_empty() {
            let message = format!(
                "only a scalar can be returned: take the output `{}` as a parameter",
                signature.core_text(k)
            );
            return Err(Error::new_spanned(declared, message));
        }
        let name = match parameters.get(k).map(|parameter| &*parameter.pat) {
            Some(Pat::Ident(pattern)) => pattern.ident.to_string(),
            Some(pattern) => pattern.to_token_stream().to_string(),
            None => "return".to_owned(),
        };
        Ok(Operand { name, role, declared, dims })
    };
    signature.cores.iter().enumerate().map(operand).collect()
}

fn implement_body(
    function: &Function,
    signature: &Signature,
    operands: &[Operand],
    team: bool,
) -> TokenStream {
    let (device, marker, callee) = (crate::device(), function.marker(), function.callee());
    let (generics, _, bounds) = function.item.sig.generics.split_for_impl();
    let (text, count) = (signature.text(), operands.len());
    let count_of = |name: &dyn ToString| mentions(function.item.block.to_token_stream(), &name.to_string());
    let habit = match function.parameters().first().filter(|_| team) {
        Some(first) if count_of(&first.pat.to_token_stream()) > 1 => quote!(Passes),
        Some(_) if count_of(&"scan") > 0 => quote!(Scan),
        _ => quote!(OnePass),
    };

    let dims = signature.dims.iter().map(|Dim { name, fixed, optional }| {
        let fixed = fixed.map_or(quote!(None), |extent| quote!(Some(#extent)));
        quote!(#device::gufunc::Dim { name: #name, fixed: ::core::option::Option::#fixed, optional: #optional })
    });
    let (mut cores, mut visits, mut arguments, mut results, mut stores) =
        (vec![], vec![], vec![], vec![], vec![]);
    arguments.extend(team.then(|| quote!(__row.team())));
    for (k, operand) in operands.iter().enumerate() {
        let (Operand { name, dims, .. }, item) = (operand, operand.item());
        let role = format_ident!("{}", format!("{:?}", operand.role));
        let role = quote!(#device::gufunc::Role::#role);
        cores.push(quote!(#device::gufunc::Core {
            name: #name,
            dims: &[#(#dims),*],
            role: #role,
            item_size: ::core::mem::size_of::<#item>(),
            item_align: ::core::mem::align_of::<#item>(),
            number: <#item as ::ndcuda::kernel::Element>::NUMBER,
        }));
        visits.push(quote!(__visitor.visit::<#item>(#k, #role)));

        let shape = dims.iter().map(|&dim| match signature.dims[dim] {
            Dim { fixed: Some(extent), optional: false, .. } => quote!(#extent),
            _ => quote!(__row.dim(#dim)),
        });
        let (span, rank) = (operand.declared.span(), dims.len());
        let row = format_ident!("__row", span = Span::call_site().located_at(span));
        let result = format_ident!("__result{k}");
        match operand.role {
            Role::Value => arguments.push(quote_spanned!(span=> #row.value(#k))),
            Role::View => arguments.push(quote_spanned!(span=> #row.view::<_, #rank>(#k, [#(#shape),*]))),
            Role::Out if team => {
                arguments.push(quote_spanned!(span=> #row.team_out::<_, #rank>(#k, [#(#shape),*])))
            }
            Role::Out => arguments.push(quote_spanned!(span=> #row.out::<_, #rank>(#k, [#(#shape),*]))),
            Role::Returned => {
                stores.push(quote!(__row.put(#k, #result)));
                results.push(result);
            }
        }
    }
    let tuple = matches!(&function.item.sig.output, ReturnType::Type(_, returned) if matches!(ungrouped(returned), Type::Tuple(_)));
    let pattern = if tuple || results.is_empty() { quote!((#(#results,)*)) } else { quote!(#(#results)*) };
    quote! {
        unsafe impl #generics #device::gufunc::Body<#count> for #marker #bounds {
            const SIGNATURE: &'static #device::gufunc::Signature =
                &#device::gufunc::Signature { text: #text, dims: &[#(#dims),*], operands: &[#(#cores),*], team: #team, habit: #device::gufunc::Habit::#habit };

            #[inline(always)]
            unsafe fn each_operand(__visitor: &mut impl #device::gufunc::Visitor) {
                unsafe { #(#visits;)* }
            }

            #[inline(always)]
            unsafe fn run(__row: &#device::gufunc::Row<#count>) {
                unsafe {
                    let #pattern = #callee(#(#arguments),*);
                    #(#stores;)*
                }
            }
        }
    }
}

impl Operand<'_> {
    /// The element type.
    fn item(&self) -> TokenStream {
        let (device, declared) = (crate::device(), self.declared);
        match self.role {
            Role::Value | Role::Returned => quote!(#declared),
            Role::View | Role::Out => {
                quote_spanned!(declared.span()=> <#declared as #device::gufunc::Operand>::Item)
            }
        }
    }
}

fn mentions(code: TokenStream, name: &str) -> usize {
    let count = |token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        other => usize::from(other.to_string() == name),
    };
    code.into_iter().map(count).sum()
}

fn returned_types(function: &ItemFn) -> Vec<&Type> {
    match &function.sig.output {
        ReturnType::Default => Vec::new(),
        ReturnType::Type(_, returned) => match ungrouped(returned) {
            Type::Tuple(tuple) => tuple.elems.iter().collect(),
            single => vec![single],
        },
    }
}

/// Whether a type is written with the given name. An alias defeats this, but the generated call
/// then fails to compile, so a wrong guess is never run.
fn is_spelled(declared: &Type, name: &str) -> bool {
    matches!(ungrouped(declared), Type::Path(path) if path.path.segments.last().is_some_and(|segment| segment.ident == name))
}
