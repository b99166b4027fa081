//! `#[kernel]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, ItemFn, Result, ReturnType};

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
    let safety = if function.item.sig.unsafety.is_some() { quote!(Unsafe) } else { quote!(Safe) };
    let descriptor = quote!(#device::entry::Kernel<#tuple, #device::entry::#safety>);
    Ok(function.expand(&[entry], &descriptor, &quote!(#device::entry::Kernel::new::<#marker>())))
}
