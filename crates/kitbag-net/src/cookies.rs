//! Cookies that go back to the origin that set them, and to no other.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cookie_store::CookieStore;
use http::{HeaderMap, HeaderValue, header};
use url::{Origin, Url};

/// This count and the length below are the minimums that RFC 6265 asks a client to support.
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_BYTES: usize = 4096;
const MAX_ORIGINS: usize = 16;

/// The cookies of one session, in memory. Clones share them.
///
/// A browser also sends a cookie to other ports and to subdomains. This jar keeps a separate store for each origin
/// instead.
#[derive(Clone, Default)]
pub struct CookieJar(Arc<Mutex<HashMap<Origin, CookieStore>>>);

impl std::fmt::Debug for CookieJar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CookieJar").finish_non_exhaustive()
    }
}

impl CookieJar {
    fn stores(&self) -> MutexGuard<'_, HashMap<Origin, CookieStore>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds the jar's cookies for `url` to a request's headers. A cookie that the request already has keeps its value.
    pub(crate) fn add_to(&self, headers: &mut HeaderMap, url: &Url) {
        let stores = self.stores();
        let Some(store) = stores.get(&url.origin()) else { return };
        let own = headers.get(header::COOKIE).map(|own| String::from_utf8_lossy(own.as_bytes()).into_owned());
        let own: Vec<_> = own.iter().flat_map(|own| own.split(';')).map(str::trim).collect();
        let kept = (store.get_request_values(url))
            .filter(|(name, _)| own.iter().all(|pair| pair.split('=').next() != Some(name)))
            .map(|(name, value)| format!("{name}={value}"));
        let pairs: Vec<_> = own.iter().map(ToString::to_string).chain(kept).collect();
        if pairs.len() > own.len()
            && let Ok(mut value) = HeaderValue::try_from(pairs.join("; "))
        {
            value.set_sensitive(true);
            headers.insert(header::COOKIE, value);
        }
    }

    /// Keeps the cookies that an answer from `url` sets.
    pub(crate) fn take_from(&self, headers: &HeaderMap, url: &Url) {
        let cookies = headers.get_all(header::SET_COOKIE).iter().filter_map(|value| value.to_str().ok());
        for cookie in cookies.filter(|cookie| cookie.len() <= MAX_COOKIE_BYTES) {
            let mut stores = self.stores();
            if stores.len() == MAX_ORIGINS && !stores.contains_key(&url.origin()) {
                return;
            }
            let store = stores.entry(url.origin()).or_default();
            // A cookie that is malformed, or meant for another domain, is ignored.
            let _ = store.parse(cookie, url);
            if store.iter_any().count() > MAX_COOKIES {
                let kept =
                    store.iter_unexpired().take(MAX_COOKIES).cloned().map(Ok::<_, std::convert::Infallible>);
                let Ok(smaller) = CookieStore::from_cookies(kept, false);
                *store = smaller;
            }
        }
    }
}
