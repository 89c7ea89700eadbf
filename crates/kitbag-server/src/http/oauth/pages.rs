//! The two pages of a sign-in: the person's consent, and a failure. They run no script.

use axum::{
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
};
use kitbag_core::Result;
use maud::{DOCTYPE, Markup, html};
use url::Url;

use super::{
    CONSENT_PATH, Issuer,
    authorize::{AuthorizationRequest, Choice},
    clients::is_on_loopback,
    sign_ins::Audience,
};

/// The policy has no `form-action`, since browsers would also apply it to the redirect to the client.
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'";

fn page(status: StatusCode, title: &str, content: &Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Kitbag" }
                link rel="icon" href="/console/icon.svg";
                @for sheet in ["base", "widgets", "pages"] {
                    link rel="stylesheet" href={ "/console/styles/" (sheet) ".css" };
                }
            }
            body { main.sign-in { div.card.padded.stack {
                img src="/console/icon.svg" alt="" width="40" height="40";
                h1 { (title) }
                (content)
            } } }
        }
    };
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (status, headers, page.into_string()).into_response()
}

pub(super) fn consent(
    wanted: &AuthorizationRequest,
    person: &str,
    choices: &[Choice],
    consent: &str,
) -> Response {
    let is_console = wanted.client.audience == Audience::Rest;
    let has_several_owners = choices.windows(2).any(|pair| pair[0].owner != pair[1].owner);
    let content = html! {
        form.stack method="post" action=(CONSENT_PATH) {
            p.muted { "You are signed in as " strong { (person) } "." }
            @if !is_console { (about_client(wanted)) }
            fieldset.options {
                legend { @if is_console { "Team" } @else { "What it may use" } }
                @for choice in choices {
                    label.option {
                        input type="radio" name="choice" value=(choice.value()) required checked[choices.len() == 1];
                        span {
                            strong { @match choice.role.loadout() {
                                _ if is_console => (choice.owner),
                                Some(name) => (name),
                                None => "Every tool",
                            } }
                            @if has_several_owners && !is_console { " of " (choice.owner) }
                            @if !choice.description.is_empty() { span.muted.small { (choice.description) } }
                        }
                    }
                }
            }
            input type="hidden" name="consent" value=(consent);
            div.controls.end {
                button name="decision" value="deny" formnovalidate { "Cancel" }
                button.primary name="decision" value="allow" { @if is_console { "Open" } @else { "Allow" } }
            }
        }
    };
    page(StatusCode::OK, if is_console { "Choose a team" } else { "Let an agent act as you?" }, &content)
}

/// A client chooses its own name, so the page also shows what it cannot fake: its document's host, and where the access goes.
fn about_client(
    AuthorizationRequest { client, vouched_by, redirect_uri, .. }: &AuthorizationRequest,
) -> Markup {
    let url = redirect_uri.parse::<Url>().ok();
    html! {
        p {
            strong { bdi { (client.name) } }
            @match vouched_by {
                Some(host) => { ", as " code { (host) } " describes it," },
                None => ", as it calls itself,",
            }
            " asks to call tools in your name."
        }
        div.notice.warn { p {
            "The access goes to "
            @match url {
                Some(url) if url.scheme() == "https" => { code { (url.host_str().unwrap_or_default()) } },
                Some(url) if is_on_loopback(&url) => { "a program on this computer, at " code { (url.authority()) } },
                _ => { "the application that opens " code { (redirect_uri) } },
            }
            ". Go on only if you have just asked it to connect."
        } }
    }
}

pub(super) fn or_failure(issuer: &Issuer, outcome: Result<Response>) -> Response {
    outcome.unwrap_or_else(|error| {
        let (status, error) = issuer.disclose(error);
        let content = html! {
            div.notice.bad role="alert" { div { strong { (sentence(error.message())) } p { (sentence(error.hint().unwrap_or_default())) } } }
        };
        page(status, "You are not signed in", &content)
    })
}

/// Renders one of Kitbag's messages as a sentence, with the text between backticks as code.
fn sentence(text: &str) -> Markup {
    let (first, rest) = text.split_at(text.floor_char_boundary(1));
    let text = first.to_ascii_uppercase() + rest;
    html! { @for (at, part) in text.split('`').enumerate() { @if at % 2 == 1 { code { (part) } } @else { (part) } } "." }
}

/// Passes a redirect's parameters to the console in the URL's fragment, which browsers do not send to any server.
pub(super) async fn return_to_console(uri: Uri) -> Redirect {
    Redirect::to(&format!("./#/return?{}", uri.query().unwrap_or_default()))
}
