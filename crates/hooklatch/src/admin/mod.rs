//! What an operator does with an inbox: finding events, and changing them. The command line and the
//! console are built on this. Nothing here prints.

mod action;
mod activity;
mod blockers;
mod bulk;
mod catch_up;
mod containing;
mod drill;
mod erase;
mod error;
mod follow;
mod import;
mod lookup;
mod object;
mod pause;
mod refused;
mod route;
mod scan;
mod search;
mod selection;
mod status;
mod tenants;
mod typed;
mod view;
mod wake;

pub use self::action::{Action, Job, SkipReason};
pub use self::activity::{Activity, Axis, Bar, Delay, activity};
pub use self::blockers::Blocker;
pub use self::bulk::{Tally, perform, perform_counted, preview};
pub use self::catch_up::{
    ApiError, CatchUp, CatchUpStatus, CatchUpTally, Credential, Limit, Providers, catch_up_status,
    catch_up_when_due,
};
pub use self::containing::{Searched, TextSearch};
pub use self::drill::remove_drill;
pub use self::erase::{Erasable, Erased, Erasure, Mentions, SearchTerms, erase, find_erasable};
pub use self::error::{Error, Result};
pub use self::follow::Follower;
pub use self::import::{Import, ImportTally, LONGEST_LINE};
pub use self::lookup::{
    body, check_destination, check_names, check_selection, config, deployed, event, find,
    find_among, find_one, find_one_among, last_seen, source, start_of_body, with_deployed_config,
};
pub use self::pause::{pause, pauses, resume};
pub use self::refused::{
    KeptView, Recheck, RecheckTally, RecheckVerdict, Refusals, Refused, RefusedTraces,
    is_of_tenant, kept_request, newest_kept, refused,
};
pub use self::route::{Routing, events_in, route};
pub use self::scan::{Scan, any_matches};
pub use self::search::{Cursor, Direction, Page, Search, page};
pub use self::selection::{Selection, StateName, parse_time};
pub use self::status::{Count, Health, Status, is_at_rest, status, status_up_to};
pub use self::tenants::{
    TenantCommand, TenantOutcome, TenantStatus, Tenants, check_has_tenants, of_tenant, sources_of,
    tenant_status,
};
pub use self::typed::NOT_UTF8;
pub use self::view::{AttemptView, BodyView, DeliveryView, EventView, detail};
pub use self::wake::tidy_dead_letters;
pub use crate::ingest::{FetchError, Offer, fetch_key};
pub use crate::store::{Deployed, LastSeen};
