//! The attributes and derives of ndcuda's kernel language. Use them through `ndcuda::kernel`.
//!
//! They emit a descriptor and thin entry points; all behaviour lives in ordinary generic code.

mod entry;
mod gufunc;
mod kernel;
mod kernel_arg;
mod record;
mod signature;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Makes a function a kernel, which the host launches on a grid of threads.
///
/// It takes up to 32 parameters and returns nothing. A generic kernel lists the values of each
/// parameter: `#[kernel(T = [f32, f64], N = [8, 16])]`. Other crates can add values with [`instantiate!`].
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, function: TokenStream) -> TokenStream {
    finish(kernel::expand(parse_macro_input!(arguments), parse_macro_input!(function)))
}

/// Makes a kernel from another crate's generic one: `instantiate!(pub forces = library::forces<Mine>);`.
#[proc_macro]
pub fn instantiate(input: TokenStream) -> TokenStream {
    finish(kernel::instantiate(parse_macro_input!(input)))
}

/// Makes a function a generalised ufunc with a NumPy signature: `#[gufunc("(m,n),(n)->(m)")]`.
///
/// The function takes the inputs, then the outputs. It may return its last outputs instead if they
/// are scalars. With a first parameter of type `Team`, many threads can share a row. A generic
/// function lists its types after the signature: `T = [f32, f64]`.
#[proc_macro_attribute]
pub fn gufunc(arguments: TokenStream, function: TokenStream) -> TokenStream {
    finish(gufunc::expand(parse_macro_input!(arguments), parse_macro_input!(function)))
}

/// Makes a function from scalars to a scalar, or to a tuple of them, apply to whole arrays.
#[proc_macro_attribute]
pub fn ufunc(arguments: TokenStream, function: TokenStream) -> TokenStream {
    finish(gufunc::expand_ufunc(parse_macro_input!(arguments), parse_macro_input!(function)))
}

/// Lets arrays hold a `#[repr(C)]` struct, and kernels take it by value.
///
/// Each field gets a constant of its own name, such as `Particle::mass`, which selects it.
#[proc_macro_derive(Record)]
pub fn record(input: TokenStream) -> TokenStream {
    finish(record::expand(&parse_macro_input!(input)))
}

/// Lets kernels take a struct of arguments: a named tuple.
///
/// If the struct borrows arrays, and so has a lifetime, or has a field written as a pointer, the host
/// passes its generated twin, whose name ends in `Args`: the same fields, holding host values.
#[proc_macro_derive(KernelArg)]
pub fn kernel_arg(input: TokenStream) -> TokenStream {
    finish(kernel_arg::expand(&parse_macro_input!(input)))
}

fn finish(result: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The path of the device crate in generated code.
fn device() -> proc_macro2::TokenStream {
    quote::quote!(::ndcuda::kernel::__device)
}

/// The named fields of the struct that `derive` is applied to.
fn named_fields<'a>(input: &'a syn::DeriveInput, derive: &str) -> syn::Result<Vec<&'a syn::Field>> {
    match &input.data {
        syn::Data::Struct(syn::DataStruct { fields: syn::Fields::Named(fields), .. })
            if !fields.named.is_empty() =>
        {
            Ok(fields.named.iter().collect())
        }
        _ => {
            Err(syn::Error::new_spanned(&input.ident, format!("`{derive}` needs a struct with named fields")))
        }
    }
}

/// The generic parameters as an `impl` takes them: without their defaults.
fn parameters(generics: &syn::Generics) -> Vec<syn::GenericParam> {
    let mut generics = generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.default = None);
    generics.const_params_mut().for_each(|parameter| parameter.default = None);
    generics.params.into_iter().collect()
}

/// A type, without the invisible group in which `macro_rules!` passes one on.
fn ungrouped(declared: &syn::Type) -> &syn::Type {
    if let syn::Type::Group(group) = declared { ungrouped(&group.elem) } else { declared }
}
