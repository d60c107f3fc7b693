//! The native part of the Python package: a connection on a thread of its own, whose calls take and give JSON.

use std::{path::PathBuf, thread};

use framewire_agent::{Computer, ComputerOptions, Problem, code, mcp};
use pyo3::{exceptions::PyValueError, prelude::*};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};

/// A Python function that takes whether the call failed, its result as JSON, and its PNG or `None`.
struct Callback(Py<PyAny>);

impl Callback {
    fn answer(self, is_error: bool, result: &Value, png: Option<&[u8]>) {
        // During the interpreter's shutdown, nobody waits for an answer.
        Python::try_attach(|py| {
            if let Err(error) = self.0.call1(py, (is_error, result.to_string(), png)) {
                error.write_unraisable(py, None);
            }
        });
    }

    fn fail(self, problem: &Problem) {
        self.answer(
            true,
            &json!({ "code": problem.code(), "message": problem.message(), "hint": problem.hint() }),
            None,
        );
    }
}

enum Request {
    /// The call is cancelled when something is sent to the receiver.
    Call {
        tool: String,
        arguments: Value,
        cancelled: oneshot::Receiver<()>,
    },
    Definitions,
    Close,
}

/// Dropping it closes the connection.
#[pyclass(frozen)]
struct Connection {
    requests: mpsc::UnboundedSender<(Request, Callback)>,
    /// The id of the process that has its thread. A forked child has not.
    process: u32,
}

#[pyclass]
struct Pending(Option<oneshot::Sender<()>>);

#[pymethods]
impl Pending {
    fn cancel(&mut self) {
        if let Some(sender) = self.0.take() {
            _ = sender.send(());
        }
    }
}

#[pymethods]
impl Connection {
    /// `connected` is called once the relay has answered.
    #[new]
    fn new(
        link: String,
        ca_file: Option<PathBuf>,
        secrets: Vec<(String, String)>,
        connected: Py<PyAny>,
    ) -> PyResult<Self> {
        let mut options = ComputerOptions::default();
        (options.ca_file, options.secrets) = (ca_file, secrets);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (sender, requests) = mpsc::unbounded_channel();
        let run = move || runtime.block_on(serve(&link, options, Callback(connected), requests));
        thread::Builder::new().name("framewire".into()).spawn(run)?;
        Ok(Self { requests: sender, process: std::process::id() })
    }

    fn call(&self, tool: String, arguments: &str, done: Py<PyAny>) -> PyResult<Pending> {
        let arguments = serde_json::from_str(arguments).map_err(|error| PyValueError::new_err(error.to_string()))?;
        let (cancel, cancelled) = oneshot::channel();
        self.send(Request::Call { tool, arguments, cancelled }, done);
        Ok(Pending(Some(cancel)))
    }

    fn definitions(&self, done: Py<PyAny>) {
        self.send(Request::Definitions, done);
    }

    fn close(&self, done: Py<PyAny>) {
        self.send(Request::Close, done);
    }
}

impl Connection {
    fn send(&self, request: Request, done: Py<PyAny>) {
        if self.process != std::process::id() {
            answer_closed(&request, Callback(done));
        } else if let Err(mpsc::error::SendError((request, done))) = self.requests.send((request, Callback(done))) {
            answer_closed(&request, done);
        }
    }
}

fn answer_closed(request: &Request, done: Callback) {
    match request {
        Request::Close => done.answer(false, &json!({}), None),
        _ => done.fail(&Problem::new(
            code::CONNECTION_LOST,
            "This computer has been closed, or is another process's.",
            "Connect again.",
        )),
    }
}

async fn serve(
    link: &str,
    options: ComputerOptions,
    connected: Callback,
    mut requests: mpsc::UnboundedReceiver<(Request, Callback)>,
) {
    let connecting = async { Ok::<_, Problem>(Computer::connect(link.parse()?, options).await?) };
    let mut calls = JoinSet::new();
    let mut unanswered = Vec::new();
    match connecting.await {
        Err(problem) => connected.fail(&problem),
        Ok(computer) => {
            connected.answer(false, &json!({}), None);
            while let Some((request, done)) = requests.recv().await {
                while calls.try_join_next().is_some() {}
                match request {
                    Request::Call { tool, arguments, cancelled } => {
                        _ = calls.spawn(call(computer.clone(), tool, arguments, cancelled, done))
                    }
                    Request::Definitions => done.answer(false, &json!({ "tools": mcp::definitions(&computer) }), None),
                    Request::Close => {
                        unanswered.push((request, done));
                        break;
                    }
                }
            }
            computer.close().await;
        }
    }
    requests.close();
    while let Some(request) = requests.recv().await {
        unanswered.push(request);
    }
    // They fail at once without a connection.
    while calls.join_next().await.is_some() {}
    for (request, done) in unanswered {
        answer_closed(&request, done);
    }
}

async fn call(computer: Computer, tool: String, arguments: Value, cancelled: oneshot::Receiver<()>, done: Callback) {
    let signal = async {
        if cancelled.await.is_err() {
            std::future::pending::<()>().await;
        }
    };
    let outcome = mcp::call(&computer.with_cancellation(signal), &tool, arguments).await;
    done.answer(outcome.is_error, &outcome.result, outcome.png.as_deref());
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Connection>()?;
    module.add_class::<Pending>()
}
