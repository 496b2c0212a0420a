use serde_json::Value;

use super::*;

const PROXY: &str = "httpproxies/a/p";

/// An annotation leaves the generation as it is.
fn class(name: &str) -> Value {
    json!({"metadata": {"annotations": {"kubernetes.io/ingress.class": name}}})
}

fn refusals(replica: &Replica) -> usize {
    replica.pipeline.refusals.load(Ordering::Relaxed)
}

#[tokio::test(start_paused = true)]
async fn nothing_is_kept_of_another_class_and_each_version_is_counted_once() {
    for offered in [Lists::Streaming, Lists::Whole, Lists::Paged] {
        let world = World::with(&[]);
        world.server.offer(offered);
        let id = |index| format!("httpproxies/a/not-ours-{index}");
        (0..30).for_each(|index| world.server.put(&id(index), class("foreign")));
        let replica = world.start(options());
        pass(1.0).await;
        assert_eq!((replica.events(), refusals(&replica)), (vec!["synced".into()], 30));
        assert_eq!(isoline_base::Str::existing("not-ours-7"), None);

        world.server.put(&id(1), json!({}));
        world.server.delete(&id(2));
        pass(1.0).await;
        assert_eq!(refusals(&replica), 31);
        world.server.cut_watches(false);
        world.server.put(&id(3), json!({}));
        world.server.restart();
        pass(1.0).await;
        assert_eq!(replica.metric(r#"lists_total{kind="HTTPProxy"}"#), 2.0);
        assert_eq!((replica.events().len(), refusals(&replica)), (0, 32));
        assert_eq!(replica.link.count("httpproxies/"), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_of_class_is_a_deletion_or_a_creation_in_a_watch_and_in_a_list() {
    for relist in [false, true] {
        let world = World::with(&[PROXY]);
        let replica = world.synced(options()).await;
        let change = async |patch| {
            if relist {
                world.server.cut_watches(false);
            }
            world.server.put(PROXY, patch);
            if relist {
                world.server.restart();
            }
            pass(30.0).await;
            (replica.events(), replica.pipeline.handle.board.sizes())
        };
        assert_eq!(replica.pipeline.handle.board.sizes(), (0, 1));
        assert_eq!(change(class("foreign")).await, (vec!["delete HTTPProxy a/p".into()], (0, 0)));
        assert_eq!(change(json!({"status": {"currentStatus": "theirs"}})).await, (vec![], (0, 0)));
        assert_eq!(replica.status_writes(), 1);
        assert_eq!(change(class("contour")).await, (vec!["apply HTTPProxy a/p".into()], (0, 1)));
        assert_eq!(world.server.get(PROXY)["status"]["currentStatus"], "valid");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pending_status_is_not_written_to_an_object_that_has_left_unseen() {
    let world = World::with(&[PROXY]);
    let replica = world.start(options());
    replica.link.fail("httpproxies/p", Trouble::Slow(2));
    pass(1.0).await;
    world.server.set_lagging(true);
    world.server.put(PROXY, class("foreign"));
    pass(10.0).await;
    assert_eq!((replica.link.count("httpproxies/p"), replica.status_writes()), (1, 0));
}
