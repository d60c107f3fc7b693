//! A page that stores a cookie and a note, for tests of what a browser keeps when it is ended.

/// It asks for `?found=NOTE,COOKIE` with what it finds, then stores both and asks for `?stored`.
pub(crate) const PAGE: &str = "<script>
    const report = (query) => fetch(`?${query}`, { cache: 'no-store' });
    report(`found=${localStorage.note},${document.cookie}`).then(() => {
        localStorage.note = 'kept';
        document.cookie = 'login=kept; max-age=3600';
        report('stored');
    });
</script>";

pub(crate) const FOUND_BOTH: &str = "?found=kept,login=kept";

/// A shell script that serves and opens a page in the background, and logs its requests to the file `requests`.
pub(crate) fn open(page: &str, browser: &str) -> String {
    format!(
        "cat >index.html <<'END'\n{page}\nEND
        python3 -m http.server -b 127.0.0.1 >/dev/null 2>requests &
        until curl -s 127.0.0.1:8000 >/dev/null; do sleep 0.05; done
        {browser} http://127.0.0.1:8000 >/dev/null 2>&1 &"
    )
}
