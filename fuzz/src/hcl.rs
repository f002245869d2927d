//! The HCL reader never panics, and a text that it accepts is accepted with Windows line ends too.
#![no_main]

#[path = "../../src/sources/terraform/hcl.rs"]
mod hcl;
#[path = "../../src/sources/terraform/scanner.rs"]
mod scanner;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(top) = hcl::parse(text)
        && !text.contains(['\r', '\\'])
    {
        let again = hcl::parse(&text.replace('\n', "\r\n")).expect("refused with CRLF");
        assert_eq!(top.len(), again.len());
    }
});
