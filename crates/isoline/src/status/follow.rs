//! `isoline status --watch`: prints every replica's steps as they come.

use futures_util::future::join_all;
use futures_util::stream::{self, Stream, StreamExt};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use isoline_base::Key;
use serde::Serialize;
use tokio::time::timeout;

use super::Error;
use super::report::{HEARTBEAT, Sighting, Step, span};
use crate::replicas::Replica;
use crate::terminal::{
    Line, Output, Reader, Screen, Style, clean, counted, listed, print_json_line,
};

/// `-o json` has all.
const MOST_NAMED: usize = 4;
const LONGEST_LINE: usize = 4 << 20;

#[derive(Serialize)]
struct Told<'a> {
    replica: &'a str,
    #[serde(flatten)]
    sighting: Sighting,
}

/// Returns when nobody reads on, or fails when no replica is left.
pub async fn run(replicas: &[Replica], object: &Key, output: Output) -> Result<(), Error> {
    let mut query = form_urlencoded::Serializer::new(String::new());
    let path =
        format!("/debug/watch?{}", query.append_pair("object", &object.to_string()).finish());
    let bodies = join_all(replicas.iter().map(|replica| replica.stream(&path))).await;
    let (mut streams, mut silences) = (Vec::new(), Vec::new());
    for (Replica { name, .. }, body) in replicas.iter().zip(bodies) {
        match body {
            Ok(body) => streams.push(Box::pin(sightings(body).map(move |it| (name, it)))),
            Err(cause) => silences.push(format!("{name}: {cause}")),
        }
    }
    if streams.is_empty() {
        return Err(Error::Unanswered(silences));
    }
    silences.iter().for_each(|it| tracing::warn!("cannot watch replica {}", clean(it)));

    let width = replicas.iter().map(|replica| replica.name.len()).max().unwrap_or(0);
    let mut all = stream::select_all(streams);
    while let Some((replica, sighting)) = all.next().await {
        let Some(sighting) = sighting else {
            tracing::warn!(
                "replica {} is no longer watched: it has gone, or fallen silent",
                clean(replica)
            );
            continue;
        };
        let reader = match output {
            Output::Json => print_json_line(&Told { replica, sighting })?,
            Output::Text => {
                let mut screen = Screen::stdout();
                describe(&format!("{replica:width$}"), &sighting, &mut screen);
                screen.print()?
            }
        };
        if reader == Reader::Gone {
            return Ok(());
        }
    }
    Err(Error::AllGone)
}

/// The lines of `body`, and then one `None` for its end or its silence.
fn sightings(body: Incoming) -> impl Stream<Item = Option<Sighting>> {
    let lines = stream::unfold((body, Vec::new()), async |(mut body, mut unread)| {
        loop {
            while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = unread.drain(..=end).collect();
                // An empty line only keeps the connection open.
                if let Ok(sighting) = serde_json::from_slice::<Sighting>(&line) {
                    return Some((sighting, (body, unread)));
                }
            }
            let frame = timeout(3 * HEARTBEAT, body.frame()).await.ok()??;
            let frame = frame.ok().filter(|_| unread.len() < LONGEST_LINE)?;
            unread.extend(frame.into_data().unwrap_or_default());
        }
    });
    lines.map(Some).chain(stream::iter([None]))
}

fn describe(replica: &str, sighting: &Sighting, screen: &mut Screen) {
    let Sighting { object, elapsed_seconds, step } = sighting;
    let time = match step {
        Step::Watching | Step::Lost { .. } => String::new(),
        Step::Received { .. } => jiff::Timestamp::now().strftime("%H:%M:%SZ").to_string(),
        _ => format!("+{}", span(*elapsed_seconds)),
    };
    let mut say = |style: Style, verb: &str, detail: String| {
        let start = Style::Faint.of(format_args!("{time:>9}  {replica}  "));
        screen.line(start.with(style, format_args!("{verb:9}  ")).then(Line::from(detail)));
    };
    match step {
        Step::Watching => say(Style::Plain, "watching", object.clone()),
        Step::Received { deleted: true } => say(Style::Strong, "deleted", object.clone()),
        Step::Received { deleted: false } => say(Style::Strong, "received", object.clone()),
        Step::Compiled { others, faults } => {
            let company =
                (*others > 0).then(|| format!(", with {}", counted(*others, "other event")));
            say(Style::Plain, "compiled", format!("{object}{}", company.unwrap_or_default()));
            faults.iter().for_each(|fault| say(Style::Warning, "fault", fault.clone()));
        }
        Step::Waiting { secrets } => {
            say(Style::Plain, "waiting", format!("for Secret {}", some(secrets)))
        }
        Step::Unchanged => say(Style::Plain, "done", "nothing changes for Envoy".into()),
        Step::Published { resources, removed } => {
            let lists = [("published", resources), ("removed", removed)];
            let used = lists.into_iter().filter(|(_, names)| !names.is_empty());
            used.for_each(|(verb, names)| say(Style::Plain, verb, some(names)));
        }
        Step::Accepted { envoy, resources } => {
            say(Style::Good, "ACK", format!("{envoy}: {}", some(resources)));
        }
        Step::Rejected { envoy, resources, message } => {
            say(Style::Bad, "rejected", format!("{envoy}: {}: {message}", some(resources)));
        }
        Step::Lost { count: lost } => {
            say(Style::Warning, "lost", format!("{}, which came too fast", counted(*lost, "step")));
        }
        Step::Unknown => {}
    }
}

fn some(names: &[String]) -> String {
    listed(names, MOST_NAMED)
}
