use resilient_tools_redis::{JoinError, join};

use crate::rig::{Server, Worker, all_say};

#[test]
fn a_wrong_url_is_an_error_that_does_not_quote_it() {
    for url in ["", "sesame", "http://:sesame@127.0.0.1", "redis://:sesame@127.0.0.1/sesame"] {
        let error = join(url).unwrap_err();
        assert!(matches!(error, JoinError::Url));
        assert!(!format!("{error} {error:?}").contains("sesame"));
    }
}

#[test]
#[cfg(not(feature = "tls"))]
fn tls_without_its_feature_names_the_feature() {
    for url in ["rediss://127.0.0.1", "valkeys://127.0.0.1"] {
        assert!(join(url).unwrap_err().to_string().contains("`tls` feature"));
    }
}

#[test]
#[ignore = "needs redis-server; run .ci/redis"]
fn the_password_comes_from_the_url_and_is_never_shown() {
    let mut server = Server::stopped();
    server.run_with("--requirepass sesame");
    let url = |user: &str| format!("redis://{user}127.0.0.1:{}", server.port);
    for user in ["", ":sesame2@"] {
        let said = Worker::start(&url(user), &[]).answer();
        assert!(said.starts_with("Denied") && !said.contains("sesame"), "{said}");
    }

    let workers = [Worker::start(&url(":sesame@"), &[])];
    assert_eq!(workers[0].answer(), "joined");
    all_say(&workers, "spend 1", "ok");
    assert_eq!(workers[0].ask(&format!("join {}", url(":sesame@"))), "Err(AlreadyJoined)");
    server.kill();
    crate::rig::eventually("it warns", || !workers[0].lines_with("out of reach").is_empty());
    assert_eq!(workers[0].lines_with("sesame"), [""; 0]);
}

#[test]
#[cfg(feature = "tls")]
#[ignore = "needs redis-server and openssl; run .ci/redis"]
fn tls_works_and_checks_the_certificate() {
    let mut server = Server::stopped();
    for name in ["server", "other"] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
             -keyout {name}.key -out {name}.crt"
        );
        let mut openssl = std::process::Command::new("openssl");
        let made = openssl.args(arguments.split(' ')).current_dir(&server.dir).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    server.run_with(&format!(
        "--port 0 --tls-port {} --tls-cert-file server.crt --tls-key-file server.key \
         --tls-auth-clients no --requirepass sesame",
        server.port
    ));
    let trusting = |name: &str| {
        let roots = server.dir.path().join(name);
        let url = format!("rediss://:sesame@127.0.0.1:{}", server.port);
        let worker = Worker::start(&url, &[("SSL_CERT_FILE", roots.to_str().unwrap())]);
        assert_eq!(worker.answer(), "joined");
        worker
    };

    let workers = [trusting("server.crt"), trusting("server.crt")];
    all_say(&workers, "connected", "true");
    workers[0].ask("open");
    all_say(&workers, "fetch ok", "circuit_open");

    let doubter = trusting("other.crt");
    crate::rig::eventually("it says why", || !doubter.lines_with("certificate").is_empty());
    assert_eq!(doubter.ask("connected"), "false");
}
