//! `#[derive(Record)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{DeriveInput, Error, Meta, Result, Token, parse_quote};

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let fields = crate::named_fields(input, "Record")?;
    if !is_repr_c(input)? {
        let message = "a record needs `#[repr(C)]` or `#[repr(C, packed)]`, so that its layout is fixed";
        return Err(Error::new_spanned(&input.ident, message));
    }
    let (device, name, element) = (crate::device(), &input.ident, quote!(::ndcuda::kernel::Element));
    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!(#element)));
    let parameters = crate::parameters(&generics);
    let (generics, arguments, bounds) = generics.split_for_impl();

    let names: Vec<_> = fields.iter().filter_map(|field| field.ident.as_ref()).collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let as_elements: Vec<_> = types.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as #element>)).collect();
    let offsets: Vec<_> = names.iter().map(|name| quote!(::core::mem::offset_of!(Self, #name))).collect();
    let ends = offsets.iter().skip(1).cloned().chain([quote!(::core::mem::size_of::<Self>())]);
    let labels: Vec<_> = names.iter().map(|name| name.unraw().to_string()).collect();
    let docs = labels.iter().map(|label| format!("Selects the field `{label}`."));
    let visibilities = fields.iter().map(|field| &field.vis);
    Ok(quote! {
        unsafe impl #generics #element for #name #arguments #bounds {
            type Item = Self;

            const PADDED: bool =
                ::core::mem::size_of::<Self>() != 0 #(+ ::core::mem::size_of::<#types>())* #(|| #as_elements::PADDED)*;

            #[inline(always)]
            unsafe fn zero_padding(element: *mut u8) {
                #(unsafe {
                    #as_elements::zero_padding(element.add(#offsets));
                    let end = #offsets + ::core::mem::size_of::<#types>();
                    element.add(end).write_bytes(0, #ends - end);
                })*
            }

            #[cfg(not(target_arch = "nvptx64"))]
            fn dtype() -> #device::dtype::DType {
                #device::dtype::DType::record::<Self>([#((#labels, #offsets, #as_elements::dtype())),*])
            }
        }

        #[allow(non_upper_case_globals, dead_code)]
        impl #generics #name #arguments #bounds {
            #(
                #[doc = #docs]
                #visibilities const #names: ::ndcuda::kernel::Field<Self, #types> =
                    unsafe { ::ndcuda::kernel::Field::new(#offsets) };
            )*
        }

        #device::arg::by_value!([#(#parameters),*] #name #arguments #bounds);
    })
}

fn is_repr_c(input: &DeriveInput) -> Result<bool> {
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        let hints = attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        if hints.iter().any(|hint| hint.path().is_ident("C")) {
            return Ok(true);
        }
    }
    Ok(false)
}
