//! The settings for screening.

use escrow_store::Timestamp;
use serde::Deserialize;

const DEFAULT_DAYS: u16 = 3;

/// The `[packages]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PackageRules {
    /// Where OSV's API is, or `off`. Without it, `ESCROW_OSV_URL`, and then the public one.
    pub osv_url: Option<String>,
    /// How long a release must have been public. 0 turns the check off.
    pub min_age_days: Option<u16>,
}

impl PackageRules {
    /// The minimum age of a release, in days.
    pub fn days(&self) -> u16 {
        self.min_age_days.unwrap_or(DEFAULT_DAYS)
    }

    /// The latest moment at which a release may have come out, to the second, in RFC 3339 with no zone.
    pub(crate) fn cutoff(&self) -> Option<String> {
        let moment =
            Timestamp(Timestamp::now().0 - i64::from(self.days()) * 86_400_000).to_string();
        (self.days() > 0).then(|| escrow_text::truncate(&moment, 19).to_owned())
    }
}
