//! Lists and watches.
//!
//! A list is read a page at a time and reported only when whole. One object that cannot be parsed
//! costs no other. A watch that keeps failing is reported, and counts as working again only once it is
//! seen to work.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use pleach_core::parse::parse_object;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use crate::{Client, Error, Path};

/// Pages are sized to be about this large, which bounds the memory that a list takes.
const PAGE_BYTES: usize = 512 << 10;
/// A longer page is given up and asked for again with fewer objects.
const MAX_PAGE_BYTES: usize = 4 << 20;
const WATCH_SECONDS: u64 = 60;
/// Watches may fail for this long before that is reported, which is enough for an API server to restart.
const PATIENCE: Duration = Duration::from_secs(10);
/// A watch that stays open for this long works, even if it has nothing to show.
const PROOF_TIME: Duration = Duration::from_secs(2);

/// It may hold a Secret, so it has no `Debug`.
pub struct Item {
    pub object: Value,
    /// False if it is nested too deeply to parse. Then `object` has only what identifies it.
    pub whole: bool,
    pub deleted: bool,
}

pub enum Seen<T> {
    Listed(Vec<T>),
    Changed(T),
    /// The list failed or the watch keeps failing, so what was seen before can no longer be kept current.
    Lost(Error),
}

/// How the watches of one collection have fared. It outlives a list, because a list that works says nothing
/// about watches.
#[derive(Default)]
pub struct WatchHealth {
    /// The time spent on failed watches since one last worked.
    failing_for: Duration,
    is_lost: bool,
}

impl WatchHealth {
    /// Whether watches have failed for too long, and none has worked since.
    pub fn is_lost(&self) -> bool {
        self.is_lost
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Written {
    metadata: Writers,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Writers {
    managed_fields: Option<Vec<Writer>>,
}

/// A managedFields entry without its fields, which can be nested too deeply to parse.
#[derive(Deserialize, serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Writer {
    manager: Option<String>,
    operation: Option<String>,
    api_version: Option<String>,
    time: Option<String>,
    subresource: Option<String>,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

fn parse(raw: &str) -> Option<Item> {
    #[derive(Deserialize)]
    struct Shell {
        metadata: Identity,
    }
    #[derive(Deserialize, serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Identity {
        name: String,
        namespace: Option<String>,
        uid: String,
        resource_version: String,
        deletion_timestamp: Option<String>,
    }
    let (object, whole) = match parse_object(raw) {
        Some(object) => (object, true),
        None => (json!({"metadata": serde_json::from_str::<Shell>(raw).ok()?.metadata}), false),
    };
    Some(Item { object, whole, deleted: false })
}

impl Client {
    /// Like [`Client::find`], but it also returns an object that is nested too deeply to parse whole.
    pub async fn find_item(&self, path: &Path) -> Result<Option<Item>, Error> {
        match self.exchange(Method::GET, path, Bytes::new()).await {
            Ok(reply) => str::from_utf8(&reply).ok().and_then(parse).map(Some).ok_or_else(|| self.garbled()),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Lists consistently, and reduces each object as it arrives. Also returns the list's resource version.
    /// If the list has to start again, `reduce` sees some objects twice.
    pub async fn list_with<T>(
        &self,
        path: &Path,
        mut reduce: impl FnMut(Item) -> T,
    ) -> Result<(Vec<T>, String), Error> {
        self.list_raw(path, |raw| parse(raw).map(&mut reduce)).await
    }

    /// Lists each object's metadata with its field managers. Every other read leaves `managedFields` out.
    pub async fn list_writers<T>(
        &self,
        path: &Path,
        mut reduce: impl FnMut(Value) -> T,
    ) -> Result<Vec<T>, Error> {
        let each = |raw: &str| {
            let mut metadata = parse(raw)?.object["metadata"].take();
            let written = serde_json::from_str::<Written>(raw).ok()?;
            metadata["managedFields"] = serde_json::to_value(written.metadata.managed_fields).ok()?;
            Some(reduce(metadata))
        };
        Ok(self.list_raw(&path.clone().metadata_only(), each).await?.0)
    }

    async fn list_raw<T>(
        &self,
        path: &Path,
        mut read: impl FnMut(&str) -> Option<T>,
    ) -> Result<(Vec<T>, String), Error> {
        let mut reduced = Vec::new();
        let mut limit = 32;
        let mut token = String::new();
        let mut expiries = 0;
        loop {
            let page = path.clone().for_list().with("limit", limit).with("continue", &token);
            let room = if limit > 1 { MAX_PAGE_BYTES } else { usize::MAX };
            let reply = match self.get_within(&page, room).await {
                // The version of the first page has been compacted away, so the list starts again. If that
                // happens twice, paging is too slow, and everything is read at once.
                Err(error) if error.code() == Some(410) && !token.is_empty() && expiries < 2 => {
                    expiries += 1;
                    limit = if expiries == 2 { 0 } else { limit };
                    reduced.clear();
                    token.clear();
                    continue;
                }
                reply => reply?,
            };
            let Some(reply) = reply else {
                limit = (limit / 16).max(1);
                continue;
            };
            let page: Page = serde_json::from_slice(&reply).map_err(|_| self.garbled())?;
            let items = page.items.unwrap_or_default();
            if !items.is_empty() {
                limit = (PAGE_BYTES * items.len() / reply.len()).clamp(1, 500);
            }
            for raw in items {
                reduced.push(read(raw.get()).ok_or_else(|| self.garbled())?);
            }
            token = page.metadata["continue"].as_str().unwrap_or_default().into();
            if token.is_empty() {
                return Ok((reduced, page.metadata["resourceVersion"].as_str().unwrap_or_default().into()));
            }
        }
    }

    pub async fn list(&self, path: &Path) -> Result<Vec<Value>, Error> {
        Ok(self.list_with(path, |item| item.object).await?.0)
    }

    async fn open_watch(&self, path: &Path, version: &str) -> Result<Incoming, Error> {
        let path = path.clone().with("watch", true).with("allowWatchBookmarks", true);
        let path = path.with("timeoutSeconds", WATCH_SECONDS).with("resourceVersion", version);
        Ok(self.start(Method::GET, &path, Bytes::new()).await?.into_body())
    }

    /// Reports changes, and advances `version`, until the server ends the watch. It reports `None` for any
    /// other sign that the watch works.
    async fn read_watch(
        &self,
        mut body: Incoming,
        version: &mut String,
        mut each: impl FnMut(Option<Item>),
    ) -> Result<(), Error> {
        // A connection that has silently died would otherwise look like a quiet cluster.
        let deadline = Instant::now() + Duration::from_secs(WATCH_SECONDS + 15);
        let mut proven_at = Some(Instant::now() + PROOF_TIME);
        let mut pending = Vec::new();
        let mut bytes_this_turn = 0;
        loop {
            // A stream of large objects must not keep other tasks from running.
            if bytes_this_turn > PAGE_BYTES / 2 {
                bytes_this_turn = 0;
                tokio::task::yield_now().await;
            }
            let frame = timeout_at(proven_at.unwrap_or(deadline), body.frame()).await;
            if frame.is_err() && proven_at.take().is_some() {
                each(None);
                continue;
            }
            let Some(frame) = frame.map_err(|_| self.unreachable("a watch has stalled".into()))? else {
                return Ok(());
            };
            let Ok(data) = frame.map_err(|error| self.failed(&error))?.into_data() else {
                continue;
            };
            bytes_this_turn += data.len();
            for part in data.split_inclusive(|&byte| byte == b'\n') {
                pending.extend_from_slice(part);
                if !part.ends_with(b"\n") {
                    continue;
                }
                let line = std::mem::take(&mut pending);
                let event: WatchEvent = serde_json::from_slice(&line).map_err(|_| self.garbled())?;
                let item = parse(event.object.get()).ok_or_else(|| self.garbled())?;
                if event.r#type == "ERROR" {
                    let code = item.object["code"].as_u64().and_then(|code| code.try_into().ok());
                    return Err(Error::from_status(code.unwrap_or(500), &item.object));
                }
                if let Some(reached) = item.object["metadata"]["resourceVersion"].as_str() {
                    reached.clone_into(version);
                }
                let is_change = event.r#type != "BOOKMARK";
                each(is_change.then(|| Item { deleted: event.r#type == "DELETED", ..item }));
            }
        }
    }

    /// Watches on from `version`, which it advances, across lost connections and throttling. It returns when
    /// only a new list can go on, or when no watch has worked for about 10 s, which `health` then shows.
    ///
    /// `each` gets every change, and `None` for any other sign that a watch works.
    pub async fn watch_on(
        &self,
        path: &Path,
        version: &mut String,
        health: &mut WatchHealth,
        mut each: impl FnMut(Option<Item>),
    ) -> Error {
        let mut last_error = None;
        loop {
            let started = Instant::now();
            // One request can wait far longer than our patience, as it obeys Retry-After. Once the failure
            // has been reported there is no hurry, and a slow server must be able to recover.
            let limit = if health.is_lost {
                Duration::MAX
            } else {
                PATIENCE.saturating_sub(health.failing_for).max(PROOF_TIME)
            };
            let mut has_worked = false;
            let error = match timeout(limit, self.open_watch(path, version)).await {
                Ok(Ok(body)) => {
                    let report = |item| {
                        has_worked = true;
                        each(item);
                    };
                    let ended = self.read_watch(body, version, report).await;
                    ended.err().unwrap_or_else(|| self.unreachable("it ends each watch at once".into()))
                }
                Ok(Err(error)) => error,
                Err(_) => last_error.unwrap_or_else(|| self.unreachable("it accepts no watch".into())),
            };
            if error.is_transient() {
                sleep_until(started + Duration::from_millis(500)).await;
            }
            if has_worked {
                *health = WatchHealth::default();
            } else {
                health.failing_for += started.elapsed();
            }
            if health.failing_for >= PATIENCE {
                *health = WatchHealth { failing_for: Duration::ZERO, is_lost: true };
                return error;
            }
            if !error.is_transient() {
                return error;
            }
            last_error = (!has_worked).then_some(error);
        }
    }

    /// Lists and watches for ever. After watches have been lost, a list is held back until the watch that
    /// follows it works, so that a kind that can only be listed does not flap between listed and lost.
    pub async fn follow<T>(
        &self,
        path: &Path,
        reduce: impl Fn(Item) -> T,
        mut emit: impl FnMut(Seen<T>),
    ) -> Infallible {
        let mut pause = Duration::from_millis(250);
        let mut health = WatchHealth::default();
        loop {
            match self.list_with(path, &reduce).await {
                Ok((listed, mut version)) => {
                    let mut held_back = None;
                    if health.is_lost {
                        held_back = Some(listed);
                    } else {
                        emit(Seen::Listed(listed));
                    }
                    let started = Instant::now();
                    let mut has_worked = false;
                    let report = |item: Option<Item>| {
                        has_worked = true;
                        if let Some(listed) = held_back.take() {
                            emit(Seen::Listed(listed));
                        }
                        if let Some(item) = item {
                            emit(Seen::Changed(reduce(item)));
                        }
                    };
                    let error = self.watch_on(path, &mut version, &mut health, report).await;
                    let is_brief = started.elapsed() <= PROOF_TIME;
                    let has_expired = error.code() == Some(410);
                    if is_brief && !has_expired {
                        // It can be listed but not watched.
                        health.is_lost = true;
                    }
                    // An expired version says nothing new about a kind that is already reported as lost.
                    if health.is_lost && !(has_expired && held_back.is_some()) {
                        emit(Seen::Lost(error));
                    }
                    if !is_brief {
                        pause = Duration::from_millis(250);
                    }
                    if !has_worked {
                        health.failing_for += pause;
                    }
                }
                Err(error) => {
                    health.failing_for = Duration::ZERO;
                    emit(Seen::Lost(error));
                }
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(4));
        }
    }
}
