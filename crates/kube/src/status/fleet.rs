//! What only the cluster knows of a Gateway: where its Envoys are, and whether they are up.

use isoline_base::Str;
use isoline_model::Cause;

/// The state of the Envoys that were provisioned for one Gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FleetStatus {
    /// The Gateway's, so that nothing is said of another that takes its name.
    pub(crate) uid: Str,
    /// IP addresses or host names, the preferred first. `None` if the Service cannot be read.
    pub(crate) addresses: Option<Vec<String>>,
    /// Why the Gateway is not `Programmed`, for programs and for people.
    pub(crate) down: Option<(Down, String)>,
}

/// A reason for `Programmed: False`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Down {
    /// No Envoy is ready yet.
    Pending,
    /// The fleet's objects cannot be made.
    NoResources,
    AddressNotAssigned,
    AddressNotUsable,
}

impl Down {
    pub(super) const ALL: [Self; 4] =
        [Self::Pending, Self::NoResources, Self::AddressNotAssigned, Self::AddressNotUsable];
}

impl From<Down> for Cause {
    fn from(down: Down) -> Self {
        match down {
            Down::Pending => Self::Pending,
            Down::NoResources => Self::NoResources,
            Down::AddressNotAssigned => Self::AddressNotAssigned,
            Down::AddressNotUsable => Self::AddressNotUsable,
        }
    }
}
