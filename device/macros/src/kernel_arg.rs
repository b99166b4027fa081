//! `#[derive(KernelArg)]`: a struct crosses a launch as the tuple of its fields.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Result, Type};

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let fields = crate::named_fields(input, "KernelArg")?;
    let (device, name, vis) = (crate::device(), &input.ident, &input.vis);
    let names: Vec<_> = fields.iter().map(|field| &field.ident).collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let locals: Vec<_> = (0..fields.len()).map(|index| format_ident!("__field{index}")).collect();
    let tuple = quote!((#(#types,)*));

    let parameters = crate::parameters(&input.generics);
    let (_, arguments, bounds) = input.generics.split_for_impl();
    let bounds: Vec<_> = bounds.iter().flat_map(|clause| &clause.predicates).collect();

    // A view or a pointer exists only inside a kernel, so the host cannot build a struct that holds one.
    let borrows =
        input.generics.lifetimes().next().is_some() || types.iter().any(|field| holds_pointer(field));
    let stand_ins: Vec<_> =
        (0..if borrows { fields.len() } else { 0 }).map(|index| format_ident!("A{index}")).collect();
    let (twin, host_type, host_tuple) = if borrows {
        let twin = format_ident!("{name}Args");
        let doc = format!("What the host passes for a [`{name}`].");
        let definition = quote! {
            #[doc = #doc]
            #[allow(missing_docs, dead_code)]
            #vis struct #twin<#(#stand_ins),*> { #(pub #names: #stand_ins),* }
        };
        (definition, quote!(#twin<#(#stand_ins),*>), quote!((#(#stand_ins,)*)))
    } else {
        (quote!(), quote!(Self), tuple.clone())
    };
    let is_argument = input.generics.type_params().map(|parameter| &parameter.ident);
    let is_argument: Vec<_> = is_argument.map(|_| quote!(#tuple: #device::arg::KernelArg)).take(1).collect();
    Ok(quote! {
        #twin

        impl<#(#parameters),*> #device::arg::KernelArg for #name #arguments where #(#is_argument,)* #(#bounds,)* {
            type Raw = <#tuple as #device::arg::KernelArg>::Raw;
        }

        impl<'launch, #(#parameters),*> #device::arg::Unpack<'launch> for #name #arguments
        where
            #tuple: #device::arg::Unpack<'launch>,
            #(#bounds,)*
        {
            #[inline(always)]
            unsafe fn unpack(raw: &'launch Self::Raw) -> Self {
                let (#(#locals,)*) = unsafe { <#tuple as #device::arg::Unpack<'launch>>::unpack(raw) };
                Self { #(#names: #locals),* }
            }
        }

        unsafe impl<#(#parameters,)* Packer: #device::arg::Packer, #(#stand_ins),*> #device::arg::Pack<Packer, #host_type>
            for #name #arguments
        where
            #tuple: #device::arg::Pack<Packer, #host_tuple>,
            #(#bounds,)*
        {
            fn pack(packer: &mut Packer, value: #host_type) -> ::core::result::Result<Self::Raw, Packer::Error> {
                <#tuple as #device::arg::Pack<Packer, #host_tuple>>::pack(packer, (#(value.#names,)*))
            }
        }
    })
}

fn holds_pointer(declared: &Type) -> bool {
    match crate::ungrouped(declared) {
        Type::Ptr(_) => true,
        Type::Array(array) => holds_pointer(&array.elem),
        Type::Tuple(tuple) => tuple.elems.iter().any(holds_pointer),
        _ => false,
    }
}
