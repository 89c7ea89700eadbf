//! The headers that responses declare.

use serde_json::json;

use super::{V30, post, target};

#[test]
fn the_headers_of_every_response_are_named_once_without_cookies_or_framing() {
    let head =
        format!("{V30}components: {{responses: {{Busy: {{headers: {{X-Reset: {{}}, etag: {{}}}}}}}}}}");
    let operation = "{responses: {
        200: {headers: {ETag: {}, Set-Cookie: {}, Content-Length: {}, 'no name': {}}},
        429: {$ref: '#/components/responses/Busy'}}}";
    assert_eq!(target(&post(&head, "/a", operation))["responseHeaders"], json!(["ETag", "X-Reset"]));
}
