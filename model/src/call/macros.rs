//! The two macros that the call table is written in.

/// Declares argument structs. A field is `required` (positional), `leading` (positional, may be
/// left out) or an `option` (named only); `agree` marks one that must be equal on all ranks.
macro_rules! arguments {
    ($( $(#[doc = $doc:literal])* $name:ident {
        $( $(#[doc = $field_doc:literal])* $role:ident $($agree:ident)? ($field:ident: $type:ty $(= $default:expr)?), )*
    } )*) => { $(
        $(#[doc = $doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $( $(#[doc = $field_doc])* pub $field: $type, )* }

        impl Default for $name {
            fn default() -> Self {
                Self { $( $field: arguments!(@default $($default)?), )* }
            }
        }

        /// Leaves out what has its default value.
        impl serde::Serialize for $name {
            #[allow(unused_mut, unused_variables)]
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let default = Self::default();
                let mut map = serializer.serialize_map(None)?;
                $( if self.$field != default.$field || arguments!(@role $role) == Role::Required {
                    map.serialize_entry(stringify!($field), &self.$field)?;
                } )*
                map.end()
            }
        }

        #[allow(unused_variables)]
        impl Arguments for $name {
            const PARAMETERS: &'static [Parameter] = &[ $( Parameter {
                name: stringify!($field),
                doc: concat!($($field_doc),*),
                role: arguments!(@role $role),
                agree: arguments!(@agree $($agree)?),
            }, )* ];

            fn hash_agreed(&self, hasher: &mut impl std::hash::Hasher) {
                $( if arguments!(@agree $($agree)?) { std::hash::Hash::hash(&self.$field, hasher); } )*
            }
        }

        #[allow(unused_variables)]
        impl Handles for $name {
            fn each_handle(&self, visit: &mut dyn FnMut(Handle)) {
                $( self.$field.each_handle(visit); )*
            }
            fn each_handle_mut(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
                $( self.$field.each_handle_mut(visit); )*
            }
        }
    )* };
    (@default) => { Default::default() };
    (@default $value:expr) => { $value };
    (@role required) => { Role::Required };
    (@role leading) => { Role::Leading };
    (@role option) => { Role::Option };
    (@agree) => { false };
    (@agree agree) => { true };
}

/// Declares [`Call`](super::Call) and [`TABLE`](super::TABLE). Calls of a family share their
/// arguments and differ in a form; a single has a variant of its own.
macro_rules! calls {
    (
        families { $( $(#[doc = $family_doc:literal])* $family:ident($form_type:ty, $family_args:ty) in $family_layer:ident {
            $( $member:ident = $form:expr $(, [$($member_effect:expr),*])?; )*
        } )* }
        singles { $( in $layer:ident {
            $( $(#[doc = $doc:literal])* $single:ident($args:ty) $([$($effect:expr),*])?; )*
        } )* }
    ) => {
        /// One API call with its arguments. Stored as `{"name": {arguments}}`.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[allow(non_camel_case_types)]
        pub enum Call {
            $( $(#[doc = $family_doc])* $family($form_type, $family_args), )*
            $($( $(#[doc = $doc])* $single($args), )*)*
        }

        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Row { $($( $member, )*)* $($( $single, )*)* }

        /// Every modelled call.
        pub static TABLE: &[Spec] = &[
            $($( Spec {
                name: stringify!($member),
                doc: "",
                layer: Layer::$family_layer,
                parameters: <$family_args>::PARAMETERS,
                effects: &[$($($member_effect),*)?],
            }, )*)*
            $($( Spec {
                name: stringify!($single),
                doc: concat!($($doc),*),
                layer: Layer::$layer,
                parameters: <$args>::PARAMETERS,
                effects: &[$($($effect),*)?],
            }, )*)*
        ];

        impl Call {
            /// The call named `name`, with the arguments that `arguments` holds as a map.
            pub fn from_name<'de, D: serde::Deserializer<'de>>(name: &str, arguments: D) -> Result<Self, D::Error> {
                use serde::Deserialize;
                match name {
                    $($( stringify!($member) => Ok(Self::$family($form, Deserialize::deserialize(arguments)?)), )*)*
                    $($( stringify!($single) => Ok(Self::$single(Deserialize::deserialize(arguments)?)), )*)*
                    _ => Err(serde::de::Error::custom(format_args!("unknown call `{name}`"))),
                }
            }

            /// This call's row of the table, or `None` for a form that no API call has.
            pub fn row(&self) -> Option<&'static Spec> {
                let row = match self {
                    $($( Self::$family(form, _) if *form == $form => Row::$member, )*)*
                    $($( Self::$single(_) => Row::$single, )*)*
                    _ => return None,
                };
                Some(&TABLE[row as usize])
            }

            /// Feeds `hasher` the arguments that must be equal on all ranks.
            pub fn hash_agreed(&self, hasher: &mut impl std::hash::Hasher) {
                calls!(@each self, a => a.hash_agreed(hasher), [$($family)*] [$($($single)*)*])
            }
        }

        impl Handles for Call {
            fn each_handle(&self, visit: &mut dyn FnMut(Handle)) {
                calls!(@each self, a => a.each_handle(visit), [$($family)*] [$($($single)*)*])
            }
            fn each_handle_mut(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
                calls!(@each self, a => a.each_handle_mut(visit), [$($family)*] [$($($single)*)*])
            }
        }

        impl serde::Serialize for Call {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                calls!(@each self, a => serializer.collect_map([(self.name(), a)]), [$($family)*] [$($($single)*)*])
            }
        }
    };
    (@each $call:expr, $a:ident => $body:expr, [$($family:ident)*] [$($single:ident)*]) => {
        match $call { $( Call::$family(_, $a) => $body, )* $( Call::$single($a) => $body, )* }
    };
}
