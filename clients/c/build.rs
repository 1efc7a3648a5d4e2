fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libtickwell.so.{}", env!("CARGO_PKG_VERSION_MAJOR"));
}
