//! What kernels and gufuncs share: the list of instances, entry points, and the describing function.

use std::path::PathBuf;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, FnArg, GenericArgument, GenericParam, Generics, ItemFn, PatType, Result, Token};

/// The `T = [f32, f64], N = [8, 16]` of an attribute.
#[derive(Default)]
pub struct Choices(Vec<(Ident, Vec<GenericArgument>)>);

impl Parse for Choices {
    fn parse(input: ParseStream) -> Result<Self> {
        let choice = |input: ParseStream| {
            let list;
            let name: Ident = input.parse()?;
            input.parse::<Token![=]>()?;
            syn::bracketed!(list in input);
            Ok((name, Punctuated::<_, Token![,]>::parse_terminated(&list)?.into_iter().collect()))
        };
        Ok(Self(input.parse_terminated(choice, Token![,])?.into_iter().collect()))
    }
}

/// A function under one of our attributes.
pub struct Function {
    pub item: ItemFn,
    /// The type and const parameters, without lifetimes.
    generics: Generics,
    /// Their names.
    names: Vec<Ident>,
    /// Each combination of their values.
    instances: Vec<Vec<GenericArgument>>,
}

/// One entry point of each instance.
pub struct EntryPoint {
    /// What ends its name.
    pub suffix: &'static str,
    pub on_gpu: bool,
    /// The type of its argument block, which `body` sees as `block`.
    pub block: TokenStream,
    pub body: TokenStream,
}

impl Function {
    pub fn new(item: ItemFn, Choices(choices): Choices) -> Result<Self> {
        if let Some(token) = item.sig.asyncness {
            return Err(Error::new_spanned(token, "device code cannot be `async`"));
        }
        if let Some(lifetime) = item.sig.generics.lifetimes().next() {
            return Err(Error::new_spanned(
                lifetime,
                "leave this lifetime out: every view lasts for the launch",
            ));
        }
        if let Some(receiver) = item.sig.receiver() {
            return Err(Error::new_spanned(receiver, "this attribute goes on a free function"));
        }
        let generics = item.sig.generics.clone();
        let names: Vec<_> = generics.params.iter().map(name_of).collect();
        if let Some((name, _)) = choices.iter().find(|(name, _)| !names.contains(name)) {
            return Err(Error::new_spanned(name, format!("the function has no generic parameter `{name}`")));
        }
        // A generic function with no lists at all is only for other crates to instantiate.
        let mut instances = vec![Vec::new(); usize::from(names.is_empty() || !choices.is_empty())];
        for name in names.iter().filter(|_| !choices.is_empty()) {
            let Some((_, values)) =
                choices.iter().find(|(chosen, values)| chosen == name && !values.is_empty())
            else {
                let message =
                    format!("list the values of `{name}` in the attribute, as in `{name} = [f32, f64]`");
                return Err(Error::new_spanned(name, message));
            };
            let extend = |earlier: &Vec<_>| {
                values
                    .iter()
                    .map(|value| [&earlier[..], std::slice::from_ref(value)].concat())
                    .collect::<Vec<_>>()
            };
            instances = instances.iter().flat_map(extend).collect();
        }
        Ok(Self { item, generics, names, instances })
    }

    pub fn parameters(&self) -> Vec<&PatType> {
        let typed = self.item.sig.inputs.iter().filter_map(|argument| match argument {
            FnArg::Typed(typed) => Some(typed),
            FnArg::Receiver(_) => None,
        });
        typed.collect()
    }

    /// The hidden type that stands for the function, with its generic arguments.
    pub fn marker(&self) -> TokenStream {
        let (marker, names) = (self.marker_name(), &self.names);
        quote!(#marker<#(#names),*>)
    }

    /// The same with each instance's arguments.
    pub fn instance_markers(&self) -> Vec<TokenStream> {
        let marker = self.marker_name();
        self.instances.iter().map(|values| quote!(#marker<#(#values),*>)).collect()
    }

    fn marker_name(&self) -> Ident {
        format_ident!("__{}", self.item.sig.ident)
    }

    /// The path by which generated code calls the user's function.
    pub fn callee(&self) -> TokenStream {
        let (name, names) = (format_ident!("__{}_body", self.item.sig.ident), &self.names);
        quote!(#name::<#(#names),*>)
    }

    /// The generic parameters, without their bounds.
    pub fn unbounded(&self) -> TokenStream {
        let parameters = self.generics.params.iter().map(|parameter| match parameter {
            GenericParam::Type(parameter) => parameter.ident.to_token_stream(),
            other => other.to_token_stream(),
        });
        quote!(#(#parameters),*)
    }

    /// The user's function under a hidden name, and what [`describe`](Self::describe) gives.
    pub fn expand(
        &self,
        entries: &[EntryPoint],
        descriptor: &TokenStream,
        constructor: &TokenStream,
    ) -> TokenStream {
        let mut body = self.item.clone();
        body.sig.ident = format_ident!("__{}_body", self.item.sig.ident);
        body.vis = syn::Visibility::Inherited;
        body.attrs
            .retain(|attribute| !attribute.path().is_ident("doc") && !attribute.path().is_ident("inline"));
        let described = self.describe(entries, descriptor, constructor);
        quote! {
            #[inline(always)]
            #[allow(clippy::too_many_arguments, clippy::type_complexity, non_snake_case)]
            #body

            #described
        }
    }

    /// The entry points, and a function under the user's name that returns a `descriptor` made by
    /// `constructor`.
    pub fn describe(
        &self,
        entries: &[EntryPoint],
        descriptor: &TokenStream,
        constructor: &TokenStream,
    ) -> TokenStream {
        let (device, unbounded) = (crate::device(), self.unbounded());
        let ItemFn { attrs, vis, sig, .. } = &self.item;
        let (name, marker_name, marker) = (&sig.ident, self.marker_name(), self.marker());
        let docs = attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        let (generics, _, bounds) = self.generics.split_for_impl();
        let bounds = bounds.iter().flat_map(|clause| &clause.predicates);
        let types = self.generics.type_params().map(|parameter| &parameter.ident);
        let instances =
            self.instances.iter().enumerate().map(|(index, values)| self.instance(index, values, entries));
        quote! {
            #[doc(hidden)]
            #[allow(non_camel_case_types)]
            #vis struct #marker_name<#unbounded>(::core::marker::PhantomData<(#(#types,)*)>);

            #(#docs)*
            #[allow(mismatched_lifetime_syntaxes, clippy::type_complexity, dead_code)]
            #vis fn #name #generics(_: #device::entry::Describe<'static>) -> #descriptor
            where
                #marker: #device::entry::Instance,
                #(#bounds,)*
            {
                unsafe { #constructor }
            }

            #(#instances)*
        }
    }

    /// One instance's entry points. Aliases give the generic parameters their values.
    fn instance(&self, index: usize, values: &[GenericArgument], entries: &[EntryPoint]) -> TokenStream {
        let (device, marker) = (crate::device(), self.marker());
        let aliases = self.generics.params.iter().zip(values).map(|(parameter, value)| match parameter {
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty = #value;),
            other => {
                let name = name_of(other);
                quote!(type #name = #value;)
            }
        });
        let mut label = self.item.sig.ident.unraw().to_string();
        if !values.is_empty() {
            let values: Vec<_> = values.iter().map(|value| value.to_token_stream().to_string()).collect();
            label = format!("{label}<{}>", values.join(", "));
        }
        let count = entries.len();
        let entries = entries.iter().map(|EntryPoint { suffix, on_gpu, block, body }| {
            let symbol = self.symbol(index, &label, suffix);
            let export = on_gpu.then(|| {
                let export = format!("ndcuda_entry_{symbol}");
                quote!(#[cfg_attr(target_arch = "nvptx64", unsafe(export_name = #export))])
            });
            let ptx = match ptx_file(&symbol) {
                Some(path) => quote!(::core::option::Option::Some(::core::include_bytes!(#path))),
                None => quote!(::core::option::Option::None),
            };
            quote!({
                #export
                unsafe fn __entry(block: &#block) {
                    unsafe { #body }
                }
                #device::entry::Entry {
                    name: #label,
                    ptx: #ptx,
                    block_size: ::core::mem::size_of::<#block>(),
                    run: |block| unsafe { __entry(&*block.cast()) },
                }
            })
        });
        quote! {
            const _: () = {
                #(#aliases)*
                static __ENTRIES: [#device::entry::Entry; #count] = [#(#entries),*];
                impl #device::entry::Instance for #marker {
                    fn entries() -> &'static [#device::entry::Entry] {
                        &__ENTRIES
                    }
                }
            };
        }
    }

    /// A PTX name that the host's and the GPU's compilations agree on. Module paths differ between
    /// the two, so the place in the source tells namesakes apart, and the code those that one macro makes.
    fn symbol(&self, index: usize, label: &str, suffix: &str) -> String {
        let span = self.item.sig.ident.span().unwrap();
        let file = span.local_file().and_then(|path| path.canonicalize().ok());
        let ItemFn { sig, block, .. } = &self.item;
        let code = String::from_iter(quote!(#sig #block).to_string().split_whitespace());
        // Two releases of Rust compute this, and `std`'s hashes may differ between them.
        let place = format!("{}:{}:{}", file.unwrap_or_default().display(), span.line(), span.column());
        let hash = crc32fast::hash(format!("{place} {index} {code}").as_bytes());
        let words: Vec<_> = label
            .split(|c: char| !c.is_ascii_alphanumeric())
            .chain([suffix])
            .filter(|word| !word.is_empty())
            .collect();
        format!("{}_{hash:08x}", words.join("_"))
    }
}

fn name_of(parameter: &GenericParam) -> Ident {
    match parameter {
        GenericParam::Type(parameter) => parameter.ident.clone(),
        GenericParam::Const(parameter) => parameter.ident.clone(),
        GenericParam::Lifetime(parameter) => parameter.lifetime.ident.clone(),
    }
}

/// The module that the builder made for `symbol`, if it ran for this crate.
fn ptx_file(symbol: &str) -> Option<String> {
    let path = PathBuf::from(std::env::var_os("NDCUDA_PTX_DIR")?).join(format!("{symbol}.deflate"));
    path.is_file().then(|| path.to_string_lossy().into_owned())
}
