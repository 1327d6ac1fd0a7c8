use super::*;

/// A script that prints the id of a background child, which ignores SIGINT as all such do.
const LEAVES_A_CHILD: &str = "sleep 600 & echo $!";

fn assert_gone(pid: &str) {
    let alive = format!("ps -o stat= -p {} | grep -qv Z", pid.trim());
    let waited = Supervised::new(shell(&format!("while {alive}; do sleep 0.1; done")));
    let waited = waited.timeout(Duration::from_secs(30)).run().unwrap();
    assert!(waited.ending.success(), "process {pid} survived");
}

#[test]
fn passes_input_and_keeps_the_streams_apart() {
    let command = shell("cat; echo oops >&2; exit 3");
    let finished = Supervised::new(command).stdin("hello").run().unwrap();
    assert_eq!(finished.ending.code(), Some(3));
    assert_eq!((&*finished.stdout, &*finished.stderr), ("hello", "oops\n"));
}

#[test]
fn merged_streams_keep_their_order() {
    let command = shell("echo 1; echo 2 >&2; echo 3");
    let finished = Supervised::new(command).merge_streams().run().unwrap();
    assert_eq!(finished.stdout, "1\n2\n3\n");
}

#[test]
fn input_and_output_larger_than_a_pipe_do_not_deadlock() {
    let input = "0123456789\n".repeat(30_000);
    let cat = Supervised::new(Command::new("cat")).stdin(input.clone());
    assert_eq!(cat.run().unwrap().stdout, input);
}

#[test]
fn a_deadline_ends_a_process() {
    let sleeper = Supervised::new(shell("sleep 600")).timeout(Duration::from_millis(50));
    assert_eq!(sleeper.run().unwrap().ending, Ending::TimedOut);
}

#[test]
fn cancelling_ends_the_whole_group() {
    let cancel = Cancel::default();
    let finished = Supervised::new(shell(&format!("{LEAVES_A_CHILD}; wait")))
        .cancel(&cancel)
        .watch(|tick| {
            if let Tick::Line(_) = tick {
                cancel.cancel();
            }
            ControlFlow::Continue(())
        })
        .unwrap();
    assert_eq!(finished.ending, Ending::Cancelled);
    assert_gone(&finished.stdout);
}

#[test]
fn a_stopped_process_may_say_its_last_words() {
    // A shell would not do: it cannot trap SIGINT where the tests run as a background job.
    let script =
        r#"$| = 1; $SIG{INT} = sub { print "saved\n"; exit }; print "ready\n"; sleep 1 while 1"#;
    let mut command = Command::new("perl");
    command.args(["-e", script]);
    let finished = Supervised::new(command)
        .watch(|tick| match tick {
            Tick::Line(_) => ControlFlow::Break(()),
            Tick::Idle => ControlFlow::Continue(()),
        })
        .unwrap();
    assert_eq!(finished.ending, Ending::Stopped);
    assert_eq!(finished.stdout, "ready\nsaved\n");
}

#[test]
fn a_background_child_does_not_outlive_its_parent() {
    let finished = Supervised::new(shell(LEAVES_A_CHILD)).run().unwrap();
    assert!(finished.ending.success());
    assert_gone(&finished.stdout);
}

#[test]
fn a_missing_program_is_told_from_a_missing_folder() {
    let missing = Supervised::new(Command::new("no-such-program")).run();
    assert!(matches!(missing, Err(ProcessError::NotFound { .. })));

    let mut command = shell("true");
    command.current_dir("/no/such/folder");
    let lost = Supervised::new(command).run();
    assert!(matches!(lost, Err(ProcessError::Io { .. })));
}
