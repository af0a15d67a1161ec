//! The page that `pleach net` draws, in Chromium.

use crate::common::net::{list_pod_named_with_markup, net, says, shop};
use crate::support::browser::Browser;
use crate::support::*;

#[test]
fn names_stay_text_in_a_browser() {
    for format in ["svg", "html"] {
        let page = saved(&format!(".{format}"), list_pod_named_with_markup(format));
        let mut browser = Browser::open(page.path());
        if format == "html" {
            browser.click("td button");
        }
        let shown =
            browser.evaluate("(document.querySelector('main') ?? document.documentElement).textContent");
        assert_has(text(&shown), &["</script><img src=x onerror=alert(1)>\"|"]);
        assert_eq!((browser.count("img, parsererror"), &browser.complaints[..]), (0, &[][..]));
    }
}

#[test]
fn the_page_folds_filters_and_shows_the_rules_of_a_cell() {
    let page = saved(".html", net("list -o html", &[&shop()]).ok());
    let mut browser = Browser::open(page.path());
    browser.click("td [title^='store/cart[Deployment] → payments/checkout']");
    assert_has(
        &browser.text("#detail"),
        &["TCP 8443: allowed by NetworkPolicy payments/from-cart", "(inherited from shop)"],
    );
    browser.screenshot("net.png");
    browser.click("th[scope=row] [title=store]");
    assert_eq!(browser.count("[title^='store/cart']"), 0);
    browser.click("td [title='store → payments/checkout[Deployment]']");
    assert_has(&browser.text("#detail"), &["3 of 3 pairs are open"]);
    browser.click("#detail li button");
    assert_has(&browser.text("#detail"), &["Egress from store/cache[StatefulSet]"]);
    browser.type_into("#to", "app=ledger");
    assert_has(&browser.text("#count"), &["9 of 9 sources, 1 of 9 destinations"]);
    browser.click("#fold");
    assert_eq!((browser.count("th[scope=row]"), &browser.complaints[..]), (3, &[][..]));
}

#[test]
fn the_page_of_2000_workloads_holds_only_what_is_in_view_and_agrees_with_the_list() {
    let file = saved(".yaml", xtask::bench::net::manifests(200));
    says(net("list -o svg", &[file.path()]), 2, &["--subtree", "-o html"]);
    let page = saved(".html", net("list -o html", &[file.path()]).ok());
    let mut browser = Browser::open(page.path());
    assert_eq!(browser.count("th[scope=row]"), 11);
    browser.screenshot("net-2000.png");
    browser.click("#unfold");
    browser.evaluate("document.querySelector('#scroller').scrollTo(1e6, 1e6)");
    eventually(|| browser.count("th[scope=row] [title='::/0[External]']") == 1);
    assert!(browser.count("#matrix *") < 3000);

    browser.type_into("#from", "team-16/app");
    browser.type_into("#to", "team-9/app");
    let titles = browser.evaluate(
        "[...document.querySelectorAll('td button:not(.none)')]\
         .map(button => button.title.replace('→', '=>'))",
    );
    let listed = net("list -n team-16", &[file.path()]).ok();
    let expected = Vec::from_iter(
        listed.lines().filter(|line| line.starts_with("team-16/") && line.contains("=> team-9/")),
    );
    assert_eq!((expected.len(), titles, &browser.complaints[..]), (30, json!(expected), &[][..]));
}
