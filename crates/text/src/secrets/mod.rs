//! The one judge of what is secret, and the two mechanisms that use it.
//!
//! The mask replaces the secret values of a credentials file, for commands. The [`Redactor`] replaces known
//! secrets in any text that is bound for a model, a transcript or a log. Both write placeholders, which
//! [`unmask`] turns back into values.

mod assignments;
mod files;
mod find;
mod judge;
mod mask;
mod names;
mod placeholder;
mod redact;
mod shapes;
mod values;
mod version_1;

pub use files::{SecretFile, is_private_key, is_private_key_file, may_be_key};
pub use find::{git_config_without_credentials, secrets_in_file};
pub use judge::{Known, secrets_in_granted, secrets_in_variable};
pub use mask::{Masked, Secret, UnmaskError, Unmasked, mask, mask_only, unmask};
pub use names::is_public_name;
pub use placeholder::{PLACEHOLDER_PREFIX, adds_placeholder, contains_placeholder};
pub use redact::{LateSecrets, REDACTED, RedactStream, Redactor};
pub use version_1::version_1_secrets;
