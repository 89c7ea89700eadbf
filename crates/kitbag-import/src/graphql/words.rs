//! What the name of a field or a type says about it. A schema has no other way to mark a change.

/// Verbs that name a change. Those that are as often nouns, such as `post` and `order`, are left out.
const VERBS: &str = "accept activate add append apply approve archive assign attach authenticate authorize ban \
    begin block cancel change clear clone close complete confirm connect convert copy create deactivate decline \
    delete demote deny destroy detach disable disconnect discard dislike dismiss downvote drop duplicate edit \
    empty enable erase execute expire finish flush follow freeze generate grant hide import increment insert \
    invalidate invite join kill leave like lock login logout make mark merge modify move mute pause pay pin \
    promote publish purge put reboot refresh register reject remove rename renew reopen reorder replace resend \
    reset resolve restart restore resume retry revert revoke rotate save send set sign signin signup start stop \
    submit subscribe suspend sync terminate toggle transfer trash truncate unarchive unassign unban unblock \
    unfollow unlike unlink unlock unmute unpin unpublish unsubscribe update upload upsert upvote verify vote wipe";

/// Fields that report on a change, or say which thing it was made to.
const REPORTS: &str = "clientmutationid code error errors id key message name ok result status success \
    title token usererrors uuid";

/// The words of a name in camel or snake case, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut words = Vec::<String>::new();
    let mut previous = '_';
    for c in name.chars() {
        if c != '_' {
            let is_start = previous == '_' || (c.is_ascii_uppercase() && !previous.is_ascii_uppercase());
            match words.last_mut() {
                Some(word) if !is_start => word.push(c.to_ascii_lowercase()),
                _ => words.push(c.to_ascii_lowercase().to_string()),
            }
        }
        previous = c;
    }
    words
}

fn is_among(list: &str, word: Option<&String>) -> bool {
    word.is_some_and(|word| list.split(' ').any(|known| known == word))
}

/// Whether a field's name is just a verb, as `delete` is.
pub(super) fn is_verb(field: &str) -> bool {
    matches!(&words(field)[..], [only] if is_among(VERBS, Some(only)))
}

/// Whether a field's name is an imperative, as `markRead` is. `likeCount` and `startDate` are not.
pub(super) fn starts_with_verb(field: &str) -> bool {
    let words = words(field);
    is_among(VERBS, words.first())
        && !(words.len() > 1 && is_among("at by count date id ids time token url", words.last()))
}

/// Whether a mutation's field is a change in itself, as `createPost` and `postCreate` are.
pub(super) fn names_a_change(field: &str) -> bool {
    words(field).iter().any(|word| is_among(VERBS, Some(word)))
}

/// Whether a field reports on a change, as `success` and `deleted` do, or identifies something.
pub(super) fn is_report(field: &str) -> bool {
    let words = words(field);
    is_among(REPORTS, Some(&words.concat())) || is_among("has is was", words.first()) || field.ends_with("ed")
}

/// Whether a type is named as a group of changes, as `PostOps` is.
pub(super) fn names_a_group(ty: &str) -> bool {
    is_among("actions commands mutation mutations mutator namespace operations ops", words(ty).last())
}

/// Whether a type is named as the answer to a change, as `CreatePostPayload` is.
pub(super) fn names_an_answer(ty: &str) -> bool {
    is_among("error output payload response result", words(ty).last())
}
