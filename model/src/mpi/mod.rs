//! MPI: communicators, collectives, messages and requests. These are primitives of the engine.

mod agreement;
pub(crate) mod api;
mod collective;
mod comm;
mod matching;
mod message;
mod operations;
mod request;
mod rounds;
mod signature;

pub(crate) use agreement::Meeting;
pub use collective::Gathered;
pub use comm::Comm;
pub(crate) use comm::{CommId, CommState};
pub(crate) use matching::Mailbox;
pub use message::Message;
pub(crate) use message::RunEnd;
pub use request::Request;
pub(crate) use request::RequestState;
pub(crate) use rounds::RoundId;
