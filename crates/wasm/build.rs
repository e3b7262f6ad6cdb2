fn main() {
    // Views of a memory that is not shared are emptied when it grows, and JavaScript keeps its views of the
    // registers. No second thread uses it, so the code need not have been built with atomics.
    let features = "--features=atomics,bulk-memory,mutable-globals,sign-ext,nontrapping-fptoint";
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "wasm32") {
        for argument in
            ["--shared-memory", "--max-memory=4294967296", "--no-check-features", features]
        {
            println!("cargo::rustc-link-arg={argument}");
        }
    }
}
