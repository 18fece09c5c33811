//! Drives a server with the unmodified rivven crates, and panics at the first
//! wrong answer. Usage: native-interop client|resilient|logins|protocol ADDRESS

mod client;
mod protocol;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let args: Vec<String> = std::env::args().collect();
    match args[1].as_str() {
        "client" => client::plain(&args[2]).await.unwrap(),
        "resilient" => client::resilient(&args[2]).await.unwrap(),
        "logins" => client::logins(&args[2]).await.unwrap(),
        "protocol" => protocol::run(&args[2]),
        other => panic!("unknown mode {other}"),
    }
    println!("passed");
}
