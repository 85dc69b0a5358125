//! A recording as a graph of the driver's.

use std::collections::HashMap;
use std::sync::Arc;

use super::Graph;
use super::edges::{Node, Plan};
use super::step::{Op, Step};
use crate::backend::graphs::{Condition, Executable, GraphDriver, GraphNode};
use crate::checked::Mailbox;
use crate::error::bail;
use crate::kernel::Variant;
use crate::resource::Use;
use crate::trace::span;
use crate::vocabulary::{Command, GraphHandle, Handle, HostCall, InstanceHandle, NodeHandle};
use crate::{Device, Result};

pub(super) struct Native {
    device: Device,
    executable: Executable,
    /// The node of each step.
    nodes: Vec<NodeHandle>,
    /// What the host nodes point to, by step. They must outlive replays in flight.
    calls: HashMap<usize, Arc<HostCall>>,
    /// The graph's nodes name their first code even after the instance has been patched.
    _variants: Vec<Arc<Variant>>,
    mailbox: Option<Arc<Mailbox>>,
    is_on_device: bool,
}

pub(super) fn graph_driver(device: &Device) -> Result<&dyn GraphDriver> {
    match device.driver().graphs() {
        Some(driver) => Ok(driver),
        None => bail!(
            Unsupported,
            "{device} has no native graphs or stream capture; use `record`"
        ),
    }
}

impl Native {
    /// Why the driver cannot hold these steps as one graph, if it cannot.
    pub fn obstacle(device: &Device, steps: &[Step]) -> Option<&'static str> {
        let Some(driver) = device.driver().graphs() else {
            return Some("the device's driver has no graphs");
        };
        if steps.is_empty() {
            return Some("the graph is empty");
        }
        let mut bodies_end = 0;
        steps.iter().enumerate().find_map(|(index, step)| {
            let in_body = index < bodies_end;
            bodies_end = bodies_end.max(index + step.extent());
            match &step.op {
                Op::Launch(kernel, _) if kernel.0.is_watched_for_nan => {
                    Some("KILN_CHECK has `nan`")
                }
                Op::Branch { .. } => driver.obstacle_to_branches(),
                Op::Fill(fill) => driver.obstacle_to_fill(fill),
                Op::Call(_) if in_body => Some("a loop or a branch holds a callback"),
                Op::Foreign(captured) => captured.obstacle(in_body),
                _ => None,
            }
        })
    }

    pub fn new(recorded: &Graph) -> Result<Self> {
        let (device, steps, plan) = (recorded.device(), &recorded.steps[..], &recorded.plan);
        span!(DEBUG, "instantiate", steps = steps.len());
        let driver = graph_driver(device)?;
        let _entered = device.enter()?;
        let graph = driver.create_graph()?;
        let mut native = Self {
            device: device.clone(),
            executable: Executable {
                graph,
                instance: Handle::NULL,
            },
            nodes: vec![Handle::NULL; steps.len()],
            calls: HashMap::new(),
            _variants: steps
                .iter()
                .filter_map(|step| step.variant.clone())
                .collect(),
            mailbox: recorded.mailbox.clone(),
            is_on_device: false,
        };
        native.add(driver, graph, steps, plan, None)?;
        native.executable.instance = driver.instantiate(graph, false)?;
        Ok(native)
    }

    /// The instance, for a launch.
    pub fn instance(&mut self) -> InstanceHandle {
        self.is_on_device = true;
        self.executable.instance
    }

    /// Fills `graph`, which is the body of `enclosing` if there is one.
    fn add(
        &mut self,
        driver: &dyn GraphDriver,
        graph: GraphHandle,
        steps: &[Step],
        plan: &Plan,
        enclosing: Option<Condition>,
    ) -> Result<()> {
        let mut added: Vec<NodeHandle> = Vec::with_capacity(plan.0.len());
        // A branch comes straight after its test.
        let mut latest = None;
        for node in &plan.0 {
            let function = |node: &Node| steps[node.step?].function();
            let waits = |node| function(node).map(|code| code.waits_first);
            let is_test = node
                .step
                .is_some_and(|index| matches!(steps[index].op, Op::Test { .. }));
            let (mut overlapped, mut after) = (Vec::new(), Vec::new());
            for earlier in node.after.iter().map(|&earlier| earlier as usize) {
                // A test can always wait, and does behind a kernel that was built to overlap.
                let may_overlap = waits(&plan.0[earlier])
                    .is_some_and(|earlier_waits| waits(node).unwrap_or(is_test && earlier_waits));
                match may_overlap && driver.can_overlap() {
                    true => overlapped.push(added[earlier]),
                    false => after.push(added[earlier]),
                }
            }
            let add = |node| driver.add_node(graph, node, &after);
            let Some(index) = node.step else {
                added.push(add(GraphNode::Empty)?);
                continue;
            };
            let step = &steps[index];
            if let Op::Test { leads: true } = step.op {
                latest = Some(driver.create_condition(graph)?);
            }
            let test = |condition| {
                let flag = &step.uses[0];
                add(GraphNode::Test(
                    condition,
                    flag.resource.handle.address() + flag.offset as u64,
                ))
            };
            self.nodes[index] = match (&step.op, latest, enclosing) {
                (Op::Test { leads: true }, Some(condition), _)
                | (Op::Test { leads: false }, _, Some(condition)) => test(condition)?,
                (&Op::Branch { repeats, .. }, Some(condition), _) => {
                    let (branch, body) =
                        driver.add_conditional(graph, condition, repeats, &after)?;
                    self.add(driver, body, steps, &node.body, latest)?;
                    branch
                }
                (Op::Foreign(captured), ..) => {
                    captured.with_graph(|child| add(GraphNode::Child(child)))?
                }
                _ => {
                    let work = |command: Command<'_>| {
                        driver.add_node(graph, GraphNode::Work(command), &after)
                    };
                    step.with_command(self.mailbox.as_deref(), work)
                        .unwrap_or_else(|| add(GraphNode::Empty))?
                }
            };
            if let Op::Call(call) = &step.op {
                self.calls.insert(index, call.clone());
            }
            for earlier in overlapped {
                driver.add_overlap(graph, earlier, self.nodes[index])?;
            }
            added.push(self.nodes[index]);
        }
        Ok(())
    }

    /// Gives the driver the steps that changed. After an error, the instance is of no use.
    /// Every replay is ordered behind earlier uses of `identity`.
    pub fn patch(&mut self, steps: &[Step], identity: Use<'_>) -> Result<()> {
        let driver = graph_driver(&self.device)?;
        let _entered = self.device.enter()?;
        // An instance that is patched before it has reached the device pays about 0.3 µs for each
        // patched node at every later launch (driver 580). A new stream has nothing to wait for.
        if !std::mem::replace(&mut self.is_on_device, true) {
            let queue = &self.device.stream()?.queue;
            let upload = || driver.upload_graph(self.executable.instance, queue.handle);
            queue.with_access([identity].into_iter(), upload)?;
        }
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.changed) {
            let (instance, node) = (self.executable.instance, self.nodes[index]);
            let patch = |command: Command<'_>| driver.patch_node(instance, node, command);
            if let Some(patched) = step.with_command(self.mailbox.as_deref(), patch) {
                patched?;
            } else if let Op::Foreign(captured) = &step.op {
                captured.with_graph(|child| driver.patch_child(instance, node, child))?;
            }
            if let Op::Call(call) = &step.op {
                let older = self.calls.insert(index, call.clone());
                self.device
                    .retire(move |_| older.into_iter().for_each(HostCall::discard));
            }
        }
        Ok(())
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        let (executable, calls) = (self.executable, std::mem::take(&mut self.calls));
        self.device.retire(move |driver| {
            driver
                .graphs()
                .into_iter()
                .for_each(|graphs| graphs.destroy_graph(executable));
            calls.into_values().for_each(HostCall::discard);
        });
    }
}
