//! `read` and `list`.

use serde_json::{Value, json};

use crate::tool::{Started, utf16};

#[tokio::test]
async fn a_range_of_lines_says_where_to_go_on() {
    let files = Started::new().await;
    files.put("a", "one\ntwo\n\nfour");
    let part = files.ok("read", json!({ "path": "a", "offset": 2, "limit": 2.0 })).await;
    assert_eq!(part, "2\ttwo\n3\t\n[cut: there are more lines; go on with offset 4]");
    assert_eq!(files.ok("read", json!({ "path": "a", "offset": 4, "limit": 1e30 })).await, "4\tfour");
    files.fails("read", json!({ "path": "a", "offset": 5 }), "ends at line 4").await;
}

#[tokio::test]
async fn a_file_with_a_byte_order_mark_crlf_or_utf16_reads_like_a_plain_one() {
    let files = Started::new().await;
    let text = "é\r\n🧰\r\n";
    for saved in
        [format!("\u{feff}{text}").into(), utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)]
    {
        files.put("a", saved);
        assert_eq!(files.ok("read", json!({ "path": "a" })).await, "1\té\n2\t🧰");
        assert_eq!(files.ok("grep", json!({ "pattern": "^é$" })).await, "a:1:é");
    }
}

#[tokio::test]
async fn a_long_line_is_cut_and_the_next_can_be_reached() {
    let files = Started::with(json!({ "maxOutputBytes": 2000 })).await;
    files.put("a", "é".repeat(1 << 20) + "\nnext");
    let text = files.ok("read", json!({ "path": "a" })).await;
    assert!(text.len() <= 2000 && text.contains("the line is cut") && text.ends_with("offset 2]"), "{text}");
    assert_eq!(files.ok("read", json!({ "path": "a", "offset": 2 })).await, "2\tnext");
}

#[tokio::test]
async fn a_file_that_is_not_text_is_returned_as_an_image_or_described() {
    let files = Started::with(json!({ "maxOutputBytes": 2000 })).await;
    files.put("image", b"GIF89a\0\0\0");
    let image: Value =
        serde_json::from_str(files.call("read", json!({ "path": "image" })).await.content()[0].as_str())
            .unwrap();
    assert_eq!(image, json!({ "type": "image", "mimeType": "image/gif", "data": "R0lGODlhAAAA" }));
    files.put("image", [&b"GIF89a"[..], &[0; 2000]].concat());
    files.fails("read", json!({ "path": "image" }), "too large").await;
    files.put("fake.png", b"a\0b");
    assert_eq!(
        files.ok("read", json!({ "path": "fake.png" })).await,
        "[`fake.png` is a binary file of 3 bytes]"
    );
    files.put("empty", "");
    assert_eq!(files.ok("read", json!({ "path": "empty" })).await, "[the file is empty]");
}

#[tokio::test]
async fn a_wrong_path_is_explained() {
    let files = Started::new().await;
    files.put("d/a", "");
    for (path, words) in [
        ("d", "is a folder"),
        ("x/y", "does not exist"),
        ("d/a/b", "`d/a` is not a folder"),
        ("a\0", "not a valid"),
    ] {
        files.fails("read", json!({ "path": path }), words).await;
    }
    files.fails("list", json!({ "path": "d/a" }), "not a folder").await;
    files.fails("list", json!({ "path": "x" }), "does not exist").await;
}

#[tokio::test]
async fn a_listing_is_sorted_and_comes_in_pages() {
    let files = Started::new().await;
    assert_eq!(files.ok("list", json!({})).await, "[the folder is empty]");
    ["c", "b/x", "a"].into_iter().for_each(|name| files.put(name, "12"));
    let first = files.ok("list", json!({ "limit": 2 })).await;
    assert_eq!(first, "a\t2 bytes\nb/\n[cut: there are 3 entries; go on with offset 3]");
    assert_eq!(files.ok("list", json!({ "offset": 3 })).await, "c\t2 bytes");
}
