//! The modules and examples that are part of the binary.

macro_rules! embedded {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../pipelines/", $folder, $name, ".toml")))),*]
    };
}

/// Each built-in module's name and text.
pub(crate) const MODULES: &[(&str, &str)] = embedded!("modules/": "esht");

/// The text that `name` has in `files`.
pub(crate) fn find(files: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    files.iter().find(|file| file.0 == name).map(|file| file.1)
}
