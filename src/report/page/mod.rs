//! Reports: one HTML page with its styles and charts inside, and no script.

mod axis;
mod chart;
mod nodes;
mod run;
mod sweep;

use maud::{DOCTYPE, Markup, PreEscaped, html};

/// `title` has the file's name and its description.
fn page([name, description]: &[String; 2], pace: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                // Without an icon of its own, a browser asks for one.
                link rel="icon" href="data:,";
                title { (name) " · resflow" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    h1 { (name) }
                    @if !description.is_empty() { p { (description) } }
                    p.quiet { (pace) }
                }
                (body)
                footer.quiet { "resflow " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string()
}

/// The first row is the head. A row whose label is indented by four is a baseline.
fn table(rows: &[Vec<String>]) -> Markup {
    html! {
        .scroll { table {
            @for (index, row) in rows.iter().enumerate() {
                tr.baseline[row[0].starts_with("    ")] {
                    @for cell in row { @if index == 0 { th { (cell.trim()) } } @else { td { (cell.trim()) } } }
                }
            }
        } }
    }
}

/// Headline figures, each with a label above it and a remark below.
fn cards(cards: impl IntoIterator<Item = [String; 3]>) -> Markup {
    html! {
        .cards { @for [label, value, remark] in cards { .card { span.quiet { (label) } b { (value) } span.quiet { (remark) } } } }
    }
}
