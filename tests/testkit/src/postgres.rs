//! A real PostgreSQL cluster of the test's own, on a free loopback port.

use std::{
    fs,
    net::TcpStream,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

/// A script that waits for the end of its input, which comes however the test ends, and then stops and deletes the cluster.
const JANITOR: &str = r#"read -r _; "$0" stop -D "$1/data" -m immediate; rm -rf "$1""#;

/// A cluster in a scratch folder. It ends when this is dropped, or else with the process. Its tests belong
/// in a `needs_postgres` module.
#[derive(Debug)]
pub struct TestPostgres {
    folder: PathBuf,
    /// The user and the group to run as, when the test is root, whom PostgreSQL refuses.
    account: Option<(u32, u32)>,
    port: u16,
    databases: AtomicUsize,
    janitor: Option<Child>,
}

/// A running PgBouncer, which ends when this is dropped.
#[derive(Debug)]
pub struct Pooler(Child);

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The folder of the newest PostgreSQL in Debian's place for it. Without one, `PATH` has to do.
fn programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let servers = versions.filter(|version| version.path().join("bin/initdb").exists());
    let newest = servers.max_by_key(|version| version.file_name().to_string_lossy().parse::<u32>().ok());
    newest.map(|version| version.path().join("bin")).unwrap_or_default()
}

#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().expect("PostgreSQL is installed");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

impl TestPostgres {
    /// The password in every URL.
    pub const PASSWORD: &str = "pg-pass-5f3a";

    /// The one cluster of this process, for tests that do not stop it.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<TestPostgres> = LazyLock::new(TestPostgres::start);
        &SHARED
    }

    /// A new cluster, without TLS.
    pub fn start() -> Self {
        Self::create(None)
    }

    /// A new cluster that also takes TLS, with this certificate and key in PEM.
    pub fn start_with_tls(certificate: &str, key: &str) -> Self {
        Self::create(Some((certificate, key)))
    }

    /// A new cluster whose commits wait for the disk, as a real one's do. The others' do not.
    pub fn start_durable() -> Self {
        let cluster = Self::start();
        cluster.sql(&cluster.url("admin", "postgres"), "ALTER SYSTEM SET fsync = on");
        cluster.stop();
        cluster.resume();
        cluster
    }

    /// Makes an empty database, and gives its URL, which has no query. Its user is no superuser.
    pub fn database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&self.url("admin", "postgres"), &format!("CREATE DATABASE {name} OWNER kitbag"));
        self.url("kitbag", &name)
    }

    /// Runs SQL in the database at `url`, and gives the rows, a line each.
    #[track_caller]
    pub fn sql(&self, url: &str, sql: &str) -> String {
        run(self.command(&programs().join("psql")).args(["-XAtq", "-d", url, "-c", sql]))
    }

    /// The database at `url`, as statements that [`sql`](Self::sql) takes on any version of PostgreSQL.
    pub fn dump(&self, url: &str) -> String {
        let dump = run(self.command(&programs().join("pg_dump")).args(["--inserts", "--no-owner", url]));
        let is_kept =
            |line: &&str| !line.is_empty() && !["--", "SET ", "\\"].iter().any(|it| line.starts_with(it));
        dump.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect()
    }

    /// Puts PgBouncer before the database at `url`, with these lines of settings. It gives the URL to use instead.
    pub fn pooled(&self, url: &str, settings: &str) -> (Pooler, String) {
        let port = crate::free_address().port();
        let file = format!("pooler-{port}.ini");
        self.write("pooler-users", &format!(r#""kitbag" "{}""#, Self::PASSWORD));
        self.write(
            &file,
            &format!(
                "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
                 unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = pooler-users\n{settings}\n",
                self.port
            ),
        );
        let debians = Path::new("/usr/sbin/pgbouncer");
        let mut command = self.command(if debians.exists() { debians } else { Path::new("pgbouncer") });
        let pooler = Pooler(command.args(["-q", &file]).spawn().expect("PgBouncer is installed"));
        crate::wait_until("PgBouncer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        (pooler, url.replace(&format!(":{}/", self.port), &format!(":{port}/")))
    }

    /// Shuts the server down, and cuts its connections.
    pub fn stop(&self) {
        run(self.control("stop").args(["-m", "fast"]));
    }

    /// Starts it again after [`stop`](Self::stop), on the same port.
    pub fn resume(&self) {
        assert!(self.launch(), "PostgreSQL did not start: {}", self.log());
    }

    fn create(tls: Option<(&str, &str)>) -> Self {
        let folder = tempfile::tempdir().expect("a scratch folder").keep();
        let nobody = |flag| run(Command::new("id").args([flag, "nobody"])).parse().expect("it is a number");
        let is_root = folder.metadata().expect("the folder exists").uid() == 0;
        let account = is_root.then(|| (nobody("-u"), nobody("-g")));
        let mut cluster = Self { folder, account, port: 0, databases: AtomicUsize::new(0), janitor: None };
        cluster.give(&cluster.folder, 0o700);

        let mut janitor = cluster.command(Path::new("sh"));
        janitor.args(["-c", JANITOR]).arg(programs().join("pg_ctl")).arg(&cluster.folder).process_group(0);
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        cluster.janitor = Some(janitor.spawn().expect("sh starts"));

        cluster.write("password", Self::PASSWORD);
        let flags = "-D data -U admin --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync";
        run(cluster.command(&programs().join("initdb")).args(flags.split(' ')));
        let mut settings = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\n\
            max_connections = 200\nshared_buffers = 16MB\ndynamic_shared_memory_type = mmap\n"
            .to_owned();
        if let Some((certificate, key)) = tls {
            cluster.write("data/server.crt", certificate);
            cluster.write("data/server.key", key);
            settings.push_str("ssl = on\n");
        }
        cluster.write("data/postgresql.auto.conf", &settings);

        // Another test can take the free port before the server binds it, so try several.
        let is_started = (0..5).any(|_| {
            cluster.port = crate::free_address().port();
            cluster.launch()
        });
        assert!(is_started, "PostgreSQL did not start: {}", cluster.log());
        let role = format!("CREATE ROLE kitbag LOGIN PASSWORD '{}'", Self::PASSWORD);
        cluster.sql(&cluster.url("admin", "postgres"), &role);
        cluster
    }

    fn url(&self, user: &str, database: &str) -> String {
        format!("postgres://{user}:{}@127.0.0.1:{}/{database}", Self::PASSWORD, self.port)
    }

    fn launch(&self) -> bool {
        let mut start = self.control("start");
        start.args(["-l", "log", "-o", &format!("-p {}", self.port)]);
        start.stdout(Stdio::null()).stderr(Stdio::null()).status().expect("pg_ctl is installed").success()
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    fn control(&self, verb: &str) -> Command {
        let mut command = self.command(&programs().join("pg_ctl"));
        command.args([verb, "-w", "-D"]).arg(self.folder.join("data"));
        command
    }

    /// A program that knows of no server, home or settings but this folder's.
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", &self.folder).current_dir(&self.folder).stdin(Stdio::null());
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group);
        }
        command
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.folder.join(name);
        fs::write(&path, content).expect("the scratch folder is writable");
        self.give(&path, 0o600);
    }

    fn give(&self, path: &Path, mode: u32) {
        let (user, group) = self.account.unzip();
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).expect("it is the test's own");
        chown(path, user, group).expect("it is the test's own");
    }
}

impl Drop for TestPostgres {
    fn drop(&mut self) {
        // Waiting first closes the janitor's input, which makes it clean up.
        let _ = self.janitor.as_mut().map(Child::wait);
    }
}
