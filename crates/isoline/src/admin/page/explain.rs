//! The form of `isoline explain`, and its answer in the command's own words.

use maud::{Markup, html};

use super::text;
use crate::admin::{explain, parameter};
use crate::pipeline::Inquirer;
use crate::terminal::Screen;

pub async fn section(inquirer: &Inquirer, query: &str) -> Markup {
    let [method, url, header, gateway] =
        ["method", "url", "header", "gateway"].map(|name| parameter(query, name));
    let answer = if url.is_empty() { None } else { Some(explain::answer(inquirer, query).await) };
    html! {
        section #explain {
            h2 { "Explain a request" }
            form action="/#explain" {
                input.short name="method" value=(method) placeholder="GET" aria-label="Method";
                input name="url" value=(url) placeholder="https://shop.example/cart" aria-label="URL" required;
                textarea name="header" rows="1" placeholder="Headers, one a line" aria-label="Headers" { (header) }
                input.short name="gateway" value=(gateway) placeholder="Gateway" aria-label="Gateway";
                button { "Explain" }
            }
            @match answer {
                Some(Ok(answer)) => {
                    @let screen = describe(&answer);
                    pre #answer .(if answer.is_served() { "well" } else { "unwell" }) { (screen.text()) }
                }
                Some(Err(error)) => { p #answer .bad { (text(error)) } }
                None => {}
            }
        }
    }
}

fn describe(answer: &isoline_explain::Explanation) -> Screen {
    let mut screen = Screen::plain();
    crate::explain::describe(answer, &mut screen);
    screen
}
