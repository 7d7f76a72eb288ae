//! The reasons why no permit is given.

use crate::grant::Grant;

/// Why there is no permit. The text is written for the model; a front end can word each variant for its user.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The mode or a `never` rule forbids the effect, so no answer could allow it.
    #[error("Refused: {0}. Nothing was done.")]
    Denied(String),
    /// A person said no, perhaps with a reason.
    #[error("The user said no, so nothing was done.{}", .0.as_ref().map(|why| format!(" Their reason: {why}")).unwrap_or_default())]
    Declined(Option<String>),
    /// A person would have to say yes, and there is nobody to ask.
    #[error(
        "{title}: this needs a person's approval and nobody is there to ask, so nothing was done. {advice}"
    )]
    Unattended {
        /// What would have happened, in one line.
        title: String,
        /// The grant that would allow it.
        grant: Option<Grant>,
        /// The user has given that grant, and taint has suspended it.
        is_suspended: bool,
        /// A sentence that tells the model how the user can allow it.
        advice: String,
    },
    /// The work was stopped while the question was open.
    #[error("Interrupted before the user answered. Nothing was done.")]
    Cancelled,
    /// The decision could not be written to the audit record.
    #[error("Nothing was done, because it could not be put on record: {0}")]
    Unrecorded(#[from] escrow_store::Error),
}

impl Refusal {
    /// Returns why, as a clause for a sentence that a person reads.
    pub fn reason(&self) -> String {
        match self {
            Self::Denied(why) => why.clone(),
            Self::Declined(_) => "you said no".into(),
            Self::Unattended { is_suspended: true, .. } => {
                "that needs your approval again, as untrusted text has suspended your grant".into()
            }
            Self::Unattended { grant: Some(grant), .. } => {
                format!("that needs your approval, or the grant `{grant}`")
            }
            Self::Unattended { grant: None, .. } => "that needs your approval".into(),
            Self::Cancelled => "it was interrupted".into(),
            Self::Unrecorded(error) => format!("the decision could not be recorded: {error}"),
        }
    }
}
