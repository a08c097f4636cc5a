//! Lets the tests on real data show as ignored unless `RESFLOW_DATA` names their folder.

fn main() {
    println!("cargo::rerun-if-env-changed=RESFLOW_DATA");
    println!("cargo::rustc-check-cfg=cfg(real_data)");
    if std::env::var_os("RESFLOW_DATA").is_some() {
        println!("cargo::rustc-cfg=real_data");
    }
}
