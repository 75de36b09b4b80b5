//! The requests that ingest refused: how many and why, and those that it kept.

mod erase;
mod recheck;

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde::Serialize;

pub use self::erase::RefusedTraces;
pub use self::recheck::{Recheck, RecheckTally, Verdict as RecheckVerdict};
use super::error::{Error, Result};
use super::{Count, source};
use crate::inbox::Inbox;
use crate::model::time::Time;
use crate::model::{Kept, KeptRequest, RefusalCount, RefusalKind, UNKNOWN_SOURCE, scope};

/// The addresses that are named for each kind of refusal.
const ADDRESSES: usize = 5;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Refused {
    /// Those that look like webhooks first, and then the newest first.
    pub refused: Vec<Refusals>,
    /// The requests that wait for a recheck, for each source that has some.
    pub kept: BTreeMap<String, Count>,
}

/// The refusals of one kind, with the particulars of the newest.
#[derive(Clone, Debug, Serialize)]
pub struct Refusals {
    #[serde(flatten)]
    pub kind: RefusalKind,
    #[serde(flatten)]
    pub count: Count,
    /// How many of them `keep_refused` should have kept, and did not.
    pub not_kept: usize,
    pub first: Timestamp,
    pub last: Timestamp,
    pub status: u16,
    pub detail: String,
    /// Of the last request in each hour, newest first.
    pub addresses: Vec<String>,
    /// What `hooklatch verify` would have said of a recent one.
    pub findings: Vec<String>,
}

/// A kept request, without its content.
#[derive(Clone, Debug, Serialize)]
pub struct KeptView {
    pub id: String,
    pub source: String,
    pub tenant: Option<String>,
    pub reason: String,
    pub arrived: Timestamp,
    pub address: Option<String>,
    pub size: usize,
    pub expires: Timestamp,
}

impl KeptView {
    pub fn of(kept: &Kept) -> Self {
        let Kept { id, source, tenant, reason, arrived, address, size, expires, .. } = kept.clone();
        let (arrived, expires) = (arrived.timestamp(), expires.timestamp());
        Self { id, source, tenant, reason, arrived, address, size, expires }
    }

    pub fn scope(&self) -> String {
        scope(&self.source, self.tenant.as_deref())
    }
}

/// Whether `tenant` is the one that is `meant`, if one is.
pub fn is_of_tenant(tenant: &Option<String>, meant: &Option<String>) -> bool {
    let is_it = |meant: &str| tenant.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(meant));
    meant.as_deref().map(str::trim).is_none_or(is_it)
}

/// What one source, or each, has refused from the hour of `since` on.
pub async fn refused(inbox: &Inbox, source: Option<&str>, since: Time) -> Result<Refused> {
    refused_by(inbox, &sources(inbox, source).await?, since).await
}

pub(super) async fn refused_by(inbox: &Inbox, sources: &[String], since: Time) -> Result<Refused> {
    let reads: Vec<_> = sources.iter().map(|name| of_source(inbox, name, since)).collect();
    let mut all = Refused::default();
    for (name, (refused, kept)) in sources.iter().zip(try_join_all(reads).await?) {
        all.refused.extend(refused);
        all.kept.extend((kept.count > 0).then(|| (name.clone(), kept)));
    }
    all.refused.sort_by_key(|it| std::cmp::Reverse((it.kind.like_a_webhook, it.last)));
    Ok(all)
}

async fn of_source(inbox: &Inbox, name: &str, since: Time) -> Result<(Vec<Refusals>, Count)> {
    let (counts, now) = (inbox.store.refusals(name, since, None).await?, inbox.now());
    let mut kinds = BTreeMap::new();
    for count in counts.items.into_iter().filter(|it| it.last >= since && it.expires > now) {
        let newest = || Refusals::starting_with(&count, counts.has_more);
        kinds.entry(count.kind.clone()).or_insert_with(newest).add(count);
    }
    let keeps = inbox.config.sources.get(name).is_some_and(|source| source.keep_refused.is_some());
    let mut kept = Count::default();
    if keeps || !kinds.is_empty() {
        let (newest, capped) = newest_kept(inbox, name).await?;
        kept = Count { count: newest.len(), capped };
    }
    Ok((kinds.into_values().collect(), kept))
}

impl Refusals {
    fn starting_with(newest: &RefusalCount, capped: bool) -> Self {
        Self {
            kind: newest.kind.clone(),
            count: Count { count: 0, capped },
            not_kept: 0,
            first: newest.first.timestamp(),
            last: newest.last.timestamp(),
            status: newest.status,
            detail: newest.detail.clone(),
            addresses: Vec::new(),
            findings: Vec::new(),
        }
    }

    fn add(&mut self, older: RefusalCount) {
        self.count.count += older.count;
        self.not_kept += older.not_kept;
        self.first = self.first.min(older.first.timestamp());
        let is_new = |it: &String| self.addresses.len() < ADDRESSES && !self.addresses.contains(it);
        self.addresses.extend(older.address.filter(is_new));
        if self.findings.is_empty() {
            self.findings = older.findings;
        }
    }

    /// `shops`, or `shops/acme` for a tenant's.
    pub fn scope(&self) -> String {
        scope(&self.kind.source, self.kind.tenant.as_deref())
    }
}

/// Some thousands of a source's kept requests, newest first, and whether there are more.
pub async fn newest_kept(inbox: &Inbox, source: &str) -> Result<(Vec<Kept>, bool)> {
    let (mut listing, now) = (inbox.store.kept(source, None, false).await?, inbox.now());
    let has_more = listing.has_more && listing.items.last().is_some_and(|it| it.expires > now);
    listing.items.retain(|kept| kept.expires > now);
    Ok((listing.items, has_more))
}

pub async fn kept_request(inbox: &Inbox, source: &str, id: &str) -> Result<(Kept, KeptRequest)> {
    let gone = || {
        Error::NotFound(format!(
            "`{source}` keeps no request `{id}`; one goes when it expires, passes a recheck or is erased"
        ))
    };
    let is_an_id = id.len() <= 64;
    let kept = if is_an_id { inbox.store.one_kept(source, id.trim()).await? } else { None };
    let kept = kept.filter(|kept| kept.expires > inbox.now()).ok_or_else(gone)?;
    let request = inbox.store.kept_request(&kept).await?.ok_or_else(gone)?;
    Ok((kept, request))
}

/// The named source, or all: also those that have left the configuration, and the unknown one.
async fn sources(inbox: &Inbox, named: Option<&str>) -> Result<Vec<String>> {
    let mut all = inbox.store.last_seen().await?.sources;
    let others = inbox.config.sources.keys().map(String::as_str).chain([UNKNOWN_SOURCE]);
    all.extend(others.map(|name| (name.to_owned(), Time(0))));
    match named {
        Some(name) if all.contains_key(name) => Ok(vec![name.to_owned()]),
        Some(name) => Ok(vec![source(inbox, name)?.name.clone()]),
        None => Ok(all.into_keys().collect()),
    }
}

/// All of a source's kept requests, oldest first, a page at a time.
struct KeptPages<'a> {
    inbox: &'a Inbox,
    source: &'a str,
    after: Option<Kept>,
    has_ended: bool,
}

impl<'a> KeptPages<'a> {
    fn of(inbox: &'a Inbox, source: &'a str) -> Self {
        Self { inbox, source, after: None, has_ended: false }
    }

    async fn next(&mut self) -> Result<Option<Vec<Kept>>> {
        if self.has_ended {
            return Ok(None);
        }
        let page = self.inbox.store.kept(self.source, self.after.as_ref(), true).await?;
        (self.after, self.has_ended) = (page.items.last().cloned(), !page.has_more);
        Ok(Some(page.items))
    }
}

/// Requests are read this many at once. Each may hold 5 MB.
const AT_ONCE: usize = 16;

async fn read_all(inbox: &Inbox, some: &[Kept]) -> Result<Vec<Option<KeptRequest>>> {
    let reads: Vec<_> = some.iter().map(|kept| inbox.store.kept_request(kept)).collect();
    Ok(try_join_all(reads).await?)
}
