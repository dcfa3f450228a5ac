//! Enums whose variants are words, spelled alike in JSON, on the command line and in messages.

macro_rules! words {
    ($( $(#[doc = $doc:literal])* $name:ident { $($body:tt)* } )*) => { $(
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::EnumIter, strum::IntoStaticStr)]
        #[derive(strum::EnumMessage)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum $name { $($body)* }
    )* };
}
