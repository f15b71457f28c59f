#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    autofission_fuzz::policy(input);
});
