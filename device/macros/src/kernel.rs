//! `#[kernel]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Ident, ItemFn, Result, ReturnType, Token, Type, Visibility, parse_quote};

use crate::entry::{Choices, EntryPoint, Function};

const MAX_PARAMETERS: usize = 32;

pub fn expand(choices: Choices, item: ItemFn) -> Result<TokenStream> {
    let function = Function::new(item, choices)?;
    let parameters = function.parameters();
    if let ReturnType::Type(_, returned) = &function.item.sig.output {
        return Err(Error::new_spanned(
            returned,
            "a kernel returns nothing: write its results to a `ViewMut`",
        ));
    }
    if let Some(extra) = parameters.get(MAX_PARAMETERS) {
        return Err(Error::new_spanned(extra, "a kernel takes at most 32 parameters: group some in a tuple"));
    }

    let (device, callee, marker) = (crate::device(), function.callee(), function.marker());
    let types: Vec<_> = parameters.iter().map(|parameter| &parameter.ty).collect();
    let names: Vec<_> = (0..types.len()).map(|index| format_ident!("__argument{index}")).collect();
    let tuple = quote_spanned!(function.item.sig.inputs.span()=> (#(#types,)*));
    let entry = EntryPoint {
        suffix: "grid",
        on_gpu: true,
        block: quote!(#device::entry::Block<<#tuple as #device::arg::KernelArg>::Raw>),
        body: quote! {
            let (#(#names,)*) = <#tuple as #device::arg::Unpack>::unpack(&block.arguments);
            #callee(#(#names),*)
        },
    };
    let safety = if matches!(function.item.sig.safety, syn::Safety::Unsafe(_)) {
        quote!(Unsafe)
    } else {
        quote!(Safe)
    };
    let descriptor = quote!(#device::entry::Kernel<#tuple, #device::entry::#safety>);
    let template = template(&function, &names, &descriptor);
    let described = function.expand(&[entry], &descriptor, &quote!(#device::entry::Kernel::new::<#marker>()));
    Ok(quote!(#described #template))
}

/// Gives a generic kernel's name to a type as well, which `instantiate!` takes.
fn template(function: &Function, names: &[Ident], descriptor: &TokenStream) -> Option<TokenStream> {
    let ItemFn { vis, sig, .. } = &function.item;
    let (device, name, marker, unbounded) =
        (crate::device(), &sig.ident, function.marker(), function.unbounded());
    let (callee, generics, bounds) = (function.callee(), &sig.generics.params, &sig.generics.where_clause);
    (!sig.generics.params.is_empty()).then(|| {
        quote! {
            #[doc(hidden)]
            #[allow(non_camel_case_types, dead_code)]
            #vis type #name<#unbounded> = #marker;

            impl<'launch, #generics> #device::entry::Template<'launch> for #marker #bounds {
                type Signature = fn(#device::entry::Describe<'launch>) -> #descriptor;

                #[inline(always)]
                unsafe fn run((#(#names,)*): <Self::Signature as #device::entry::Describes<'launch>>::Parameters) {
                    unsafe { #callee(#(#names),*) }
                }
            }
        }
    })
}

/// `pub name = library::kernel<Type>`, perhaps after documentation.
pub struct Instantiation {
    item: ItemFn,
    template: Type,
}

impl Parse for Instantiation {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attributes, vis, name): (_, Visibility, Ident) =
            (input.call(Attribute::parse_outer)?, input.parse()?, input.parse()?);
        input.parse::<Token![=]>()?;
        let template = input.parse()?;
        // The body is never emitted. It only tells apart the symbols of namesakes.
        Ok(Self { item: parse_quote!(#(#attributes)* #vis fn #name() { stringify!(#template); }), template })
    }
}

pub fn instantiate(Instantiation { item, template }: Instantiation) -> Result<TokenStream> {
    let (device, function) = (crate::device(), Function::new(item, Choices::default())?);
    let of = |lifetime| quote_spanned!(template.span()=> <#template as #device::entry::Template<#lifetime>>);
    let (running, template) = (of(quote!('_)), of(quote!('static)));
    let described = quote!(<#template::Signature as #device::entry::Describes<'static>>);
    let entry = EntryPoint {
        suffix: "grid",
        on_gpu: true,
        block: quote!(#device::entry::Block<<#described::Parameters as #device::arg::KernelArg>::Raw>),
        body: quote!(#running::run(#device::arg::Unpack::unpack(&block.arguments))),
    };
    let marker = function.marker();
    Ok(function.describe(
        &[entry],
        &quote!(#described::Kernel),
        &quote!(#device::entry::Kernel::new::<#marker>()),
    ))
}
