//! An include reads an HTTPProxy's routes, and a TCP include its `tcpproxy`.
//!
//! Each unit warns of the part that it leaves, since it cannot know what else includes the object.
//! The verdict drops the warning if a unit of the other sort reads that part.

use isoline_api::httpproxy::Spec;
use isoline_model::{Diagnostic, Reason};

use crate::policy::{ignored, ignored_fields};
use crate::unit::Unit;

const NO_TCP_INCLUDE: &str = "the root has no tcpproxy that includes it";
const NO_INCLUDE: &str = "only a tcpproxy includes this HTTPProxy";

pub(super) fn tcp_proxy(spec: &Spec) -> Option<Diagnostic> {
    spec.tcpproxy.is_some().then(|| ignored("spec.tcpproxy", NO_TCP_INCLUDE))
}

pub(super) fn routes(spec: &Spec) -> impl Iterator<Item = Diagnostic> {
    let fields =
        [("spec.routes", !spec.routes.is_empty()), ("spec.includes", !spec.includes.is_empty())];
    ignored_fields(fields, NO_INCLUDE)
}

/// Whether `found` is such a warning, and one of its object's `units` reads that part.
pub(crate) fn is_refuted<'a>(
    found: &Diagnostic,
    mut units: impl Iterator<Item = &'a Unit>,
) -> bool {
    let says = |why| found.reason == Reason::IgnoredField && found.message.ends_with(why);
    if says(NO_TCP_INCLUDE) {
        units.any(|unit| matches!(unit, Unit::TcpIncluded(..)))
    } else {
        says(NO_INCLUDE) && units.any(|unit| matches!(unit, Unit::Included(..)))
    }
}
