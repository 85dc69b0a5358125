//! Takes a launch out of a CUDA graph.
//!
//! While a graph is instantiated, each kernel with the name that is sought has a host node on either
//! side. All other nodes run before the first or after the second, so that nothing else writes in
//! between. The nodes are then taken out again, and only the instance keeps them. They do nothing
//! until the command wants their kernel, and then hold the graph while a thread reads the memory.
//!
//! A graph that updates the instance must have its shape, and so gets nodes at the same places.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{ptr, thread};

use kiln_record::recording::lock;

use super::cuda::{Given, IS_INSIDE, Rest, name_of};
use super::device::Device;
use super::driver::*;
use super::wire::{Launch, flag, kind};
use super::{Connection, Result, is_finished, is_sought, offer, out_of_patience, patience, tell};

const KERNEL: u32 = 0;
const CHILD: u32 = 4;
const CONDITIONAL: u32 = 13;
const DEVICE_LAUNCH: usize = 4;
/// The graph goes on after this long, should the reading be stuck behind it.
const LONGEST_HOLD: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
pub enum Call {
    Instantiate,
    InstantiateWithFlags,
    InstantiateWithParams,
    Update,
    SetKernel,
    SetChild,
    SetNode,
    SetEnabled,
    Launch,
    Destroy,
}

impl Call {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim_end_matches("_v2") {
            "cuGraphInstantiate" => Self::Instantiate,
            "cuGraphInstantiateWithFlags" => Self::InstantiateWithFlags,
            "cuGraphInstantiateWithParams" => Self::InstantiateWithParams,
            "cuGraphExecUpdate" => Self::Update,
            "cuGraphExecKernelNodeSetParams" => Self::SetKernel,
            "cuGraphExecChildGraphNodeSetParams" => Self::SetChild,
            "cuGraphExecNodeSetParams" => Self::SetNode,
            "cuGraphNodeSetEnabled" => Self::SetEnabled,
            "cuGraphLaunch" => Self::Launch,
            "cuGraphExecDestroy" => Self::Destroy,
            _ => return None,
        })
    }
}

/// A kernel node with the name that is sought, or a child graph that holds some.
#[derive(Clone)]
struct Watched {
    /// Its place in [`in_order`].
    place: usize,
    node: Handle,
    /// What its host nodes are called with.
    id: usize,
    launch: Option<Launch>,
    is_enabled: bool,
    inside: Vec<Watched>,
}

static INSTANCES: Mutex<BTreeMap<Handle, Vec<Watched>>> = Mutex::new(BTreeMap::new());
/// The host nodes that are to stop, by their id. Each sends the channel by which it is let go.
static ARMED: Mutex<BTreeMap<usize, Sender<Sender<()>>>> = Mutex::new(BTreeMap::new());

/// # Safety
///
/// `params` is the call's struct of parameters.
pub unsafe fn on_entry(
    call: Call,
    params: *const usize,
    stream: impl Fn(Handle) -> Handle,
) -> Option<Rest> {
    // SAFETY: the caller's promise. The program keeps what it passes alive until the call returns.
    unsafe {
        let word = |index| *params.add(index);
        let first = word(0);
        let flags = match call {
            Call::Instantiate => Some(0),
            Call::InstantiateWithFlags => Some(word(2)),
            Call::InstantiateWithParams => Some(*(word(2) as *const usize).as_ref()?),
            _ => None,
        };
        if let Some(flags) = flags {
            return instantiate(word(1), flags, first as *const Handle);
        }
        let mut instances = lock(&INSTANCES);
        let watched = instances.get(&first)?;
        let at_node = || watched.iter().position(|own| own.node == word(1));
        let (index, new) = match call {
            Call::Destroy => return instances.remove(&first).and(None),
            Call::Update => return update(first, None, watched.clone(), word(1)),
            Call::Launch => {
                let offered = offer_each(watched);
                drop(instances);
                return take(offered?, stream(word(1)));
            }
            Call::SetEnabled => {
                let (index, is_enabled) = (at_node()?, *params.add(2).cast::<u32>() != 0);
                let old = watched[index].clone();
                (index, Watched { is_enabled, ..old })
            }
            _ => {
                let (index, given) = (at_node()?, word(2));
                let old = watched[index].clone();
                // `CUgraphNodeParams` has its union after 16 bytes.
                let given = given + if matches!(call, Call::SetNode) { 16 } else { 0 };
                match call {
                    Call::SetChild => return update(first, Some(index), old.inside, given),
                    _ if !old.inside.is_empty() => {
                        return update(first, Some(index), old.inside, *(given as *const Handle));
                    }
                    _ => {}
                }
                // A node keeps its attributes.
                let launch = describe(given as *const KernelNode)
                    .ok()
                    .zip(old.launch.as_ref());
                let launch = launch.map(|(new, old)| Launch {
                    flags: old.flags,
                    cluster: old.cluster,
                    ..new
                });
                (index, Watched { launch, ..old })
            }
        };
        Some(Box::new(move |succeeded| {
            if let Some(watched) = lock(&INSTANCES).get_mut(&first).filter(|_| succeeded) {
                watched[index] = new;
            }
        }))
    }
}

fn note(text: &str) {
    tell(kind::NOTE, &[], &[text.as_bytes()]);
}

unsafe fn instantiate(graph: Handle, flags: usize, instance: *const Handle) -> Option<Rest> {
    let (mut watched, mut added) = (Vec::new(), Vec::new());
    // SAFETY: the graph is the program's, and no other thread may use it during this call.
    let outcome = unsafe {
        match () {
            () if is_finished() => Ok(()),
            () if flags & DEVICE_LAUNCH != 0 => Err("it is for launches from the device".into()),
            () => find(graph).and_then(|found| {
                watched = found;
                surround(graph, &mut watched, &mut added)
            }),
        }
    };
    if let Err(why) = outcome {
        note(&format!("a graph's kernels cannot be captured: {why}"));
        remove(std::mem::take(&mut added));
        watched.clear();
    }
    Some(Box::new(move |succeeded| {
        remove(added);
        if succeeded {
            // SAFETY: the call has put the instance there.
            let (instance, mut instances) = (unsafe { *instance }, lock(&INSTANCES));
            match watched.is_empty() {
                true => instances.remove(&instance),
                false => instances.insert(instance, watched),
            };
        }
    }))
}

/// Prepares `graph` to update an instance, or the child graph that it has at `index`.
unsafe fn update(
    instance: Handle,
    index: Option<usize>,
    mut watched: Vec<Watched>,
    graph: Handle,
) -> Option<Rest> {
    let mut added = Vec::new();
    // SAFETY: the caller gives the program's graph. With another shape, the update fails anyway.
    let _ = unsafe { surround(graph, &mut watched, &mut added) };
    Some(Box::new(move |succeeded| {
        remove(added);
        if let Some(old) = lock(&INSTANCES).get_mut(&instance).filter(|_| succeeded) {
            match index {
                Some(index) => old[index].inside = watched,
                None => *old = watched,
            }
        }
    }))
}

fn remove(added: Vec<Handle>) {
    for node in added {
        // SAFETY: the node is ours. A graph that allocates memory refuses, and there it does no harm.
        let _ = unsafe { cuGraphDestroyNode(node) };
    }
}

/// A graph's nodes, each after those that it depends on, and else in the order of their creation.
unsafe fn in_order(graph: Handle) -> Result<Vec<Handle>> {
    let none = ptr::null_mut();
    // SAFETY: the caller gives a graph, and each list has the room that the driver asked for.
    let (nodes, from, to) = unsafe {
        let mut nodes = vec![0; get(|count| cuGraphGetNodes(graph, none, count))?];
        let mut count = get(|count| cuGraphGetEdges_v2(graph, none, none, none.cast(), count))?;
        let (mut from, mut to, mut kinds) = (vec![0; count], vec![0; count], vec![0; count]);
        if !nodes.is_empty() {
            cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut nodes.len()).check()?;
        }
        if count > 0 {
            let (from, to) = (from.as_mut_ptr(), to.as_mut_ptr());
            cuGraphGetEdges_v2(graph, from, to, kinds.as_mut_ptr(), &mut count).check()?;
        }
        (nodes, from, to)
    };
    let places = BTreeMap::from_iter(nodes.iter().zip(0..));
    let (mut followers, mut waits) = (vec![Vec::new(); nodes.len()], vec![0; nodes.len()]);
    for (from, to) in from.iter().zip(&to) {
        if let Some((&from, &to)) = places.get(from).zip(places.get(to)) {
            let (from, to): (usize, usize) = (from, to);
            followers[from].push(to);
            waits[to] += 1;
        }
    }
    let mut ready = BTreeSet::from_iter((0..nodes.len()).filter(|&at| waits[at] == 0));
    let mut order = Vec::new();
    while let Some(at) = ready.pop_first() {
        order.push(nodes[at]);
        for &next in &followers[at] {
            waits[next] -= 1;
            ready.extend((waits[next] == 0).then_some(next));
        }
    }
    Ok(order)
}

unsafe fn function_of(params: *const KernelNode) -> Handle {
    // SAFETY: the caller gives the parameters. Only their second version can lack a function.
    unsafe {
        match (*params).function {
            0 => (*params).kernel,
            function => function,
        }
    }
}

unsafe fn describe(params: *const KernelNode) -> Result<Launch> {
    // SAFETY: the caller gives a kernel node's parameters.
    unsafe {
        let given = Given {
            function: function_of(params),
            geometry: (*params).geometry,
            params: (*params).params,
            extra: (*params).extra,
            cluster: [0; 3],
            is_cooperative: false,
        };
        given.describe()
    }
}

unsafe fn describe_node(node: Handle) -> Result<Launch> {
    // SAFETY: the caller gives a node, which owns its arguments.
    unsafe {
        let mut launch = describe(&get(|params| cuGraphKernelNodeGetParams_v2(node, params))?)?;
        let [cooperative, cluster] = [COOPERATIVE, CLUSTER_DIMENSION].map(|id| {
            get(|value| cuGraphKernelNodeGetAttribute(node, id, value))
                .unwrap_or_default()
                .0
        });
        launch.flags = flag::IN_GRAPH | (u64::from(cooperative[0] != 0) * flag::COOPERATIVE);
        if cluster[..3].iter().any(|&blocks| blocks > 1) {
            launch.cluster = [0, 1, 2].map(|axis| cluster[axis].into());
        }
        Ok(launch)
    }
}

unsafe fn find(graph: Handle) -> Result<Vec<Watched>> {
    static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
    let mut found = Vec::new();
    // SAFETY: the caller gives a graph, and the nodes are its own.
    unsafe {
        for (place, node) in in_order(graph)?.into_iter().enumerate() {
            let (mut inside, mut is_kernel) = (Vec::new(), false);
            match get(|kind| cuGraphNodeGetType(node, kind))? {
                KERNEL => {
                    let params = get(|params| cuGraphKernelNodeGetParams_v2(node, params))?;
                    is_kernel = is_sought(name_of(function_of(&params))?);
                }
                CHILD => inside = find(get(|child| cuGraphChildGraphNodeGetGraph(node, child))?)?,
                CONDITIONAL => note("kernels in a graph's loops and branches cannot be captured"),
                _ => {}
            }
            if is_kernel || !inside.is_empty() {
                found.push(Watched {
                    place,
                    node,
                    id: NEXT_ID.fetch_add(1, Relaxed),
                    launch: None,
                    is_enabled: true,
                    inside,
                });
            }
        }
    }
    Ok(found)
}

/// Adds the host nodes to `graph` and to `added`, and reads the launches from it.
unsafe fn surround(graph: Handle, watched: &mut [Watched], added: &mut Vec<Handle>) -> Result {
    // SAFETY: the caller gives a graph, the nodes are its own, and each list has the length given.
    unsafe {
        let order = in_order(graph)?;
        let mut add = |id, after: &[Handle], followers: &[Handle]| {
            let params = HostNode {
                function: on_host_node,
                data: id,
            };
            let list = after.first().map_or(ptr::null(), |_| after.as_ptr());
            let node = get(|node| cuGraphAddHostNode(node, graph, list, after.len(), &params))?;
            added.push(node);
            for follower in followers {
                cuGraphAddDependencies(graph, &node, follower, 1).check()?;
            }
            Result::Ok(node)
        };
        if watched.last().is_some_and(|last| last.place >= order.len()) {
            return Err("the graph has another shape".into());
        }
        let kernels = watched.iter().filter(|own| own.inside.is_empty());
        let mut kernels = kernels.map(|own| (own.place, own.id)).peekable();
        let mut earlier = order[..kernels.peek().map_or(0, |&(place, _)| place)].to_vec();
        while let Some((place, id)) = kernels.next() {
            let later = &order[place + 1..kernels.peek().map_or(order.len(), |&(next, _)| next)];
            add(id, &earlier, &[order[place]])?;
            earlier = [&[add(id, &[order[place]], later)?], later].concat();
        }
        for own in watched {
            let node = order[own.place];
            if own.inside.is_empty() {
                own.launch = Some(describe_node(node)?);
            } else {
                let child = get(|child| cuGraphChildGraphNodeGetGraph(node, child))?;
                surround(child, &mut own.inside, added)?;
            }
        }
    }
    Ok(())
}

extern "system" fn on_host_node(id: *mut c_void) {
    let armed = lock(&ARMED).get(&(id as usize)).cloned();
    if let Some(arrivals) = armed {
        let (release, released) = mpsc::channel();
        let _ = arrivals.send(release);
        let _ = released.recv_timeout(LONGEST_HOLD);
    }
}

fn offer_each(watched: &[Watched]) -> Option<(Connection, usize, Launch)> {
    let mut enabled = watched.iter().filter(|own| own.is_enabled);
    enabled.find_map(|own| match &own.launch {
        Some(launch) => Some((offer(&launch.symbol)?, own.id, launch.clone())),
        None => offer_each(&own.inside),
    })
}

/// A host node may not call the driver, and the launch may not return until that node has. So a
/// third thread reads the memory. The program's waits for it, and so takes no lock of the driver's.
fn take((connection, id, launch): (Connection, usize, Launch), stream: Handle) -> Option<Rest> {
    // Earlier launches of the graph must have passed its host nodes.
    let device = connection.check(Device::behind(stream))?.about(&launch);
    let (arrivals, arrived) = mpsc::channel();
    lock(&ARMED).insert(id, arrivals);
    let read = move |arrived: Receiver<Sender<()>>| {
        let next_node = || {
            connection.check(
                arrived
                    .recv_timeout(patience())
                    .map_err(|error| match error {
                        mpsc::RecvTimeoutError::Timeout => out_of_patience(),
                        mpsc::RecvTimeoutError::Disconnected => {
                            "the driver refused its graph".into()
                        }
                    }),
            )
        };
        if next_node().is_some_and(|_held| device.begin(&connection, launch))
            && let Some(_held) = next_node()
        {
            connection.after(&device);
        }
    };
    let reader = thread::Builder::new().spawn(move || {
        IS_INSIDE.set(true);
        read(arrived)
    });
    Some(Box::new(move |succeeded| {
        if !succeeded {
            lock(&ARMED).remove(&id);
        }
        let _ = reader.map(thread::JoinHandle::join);
        lock(&ARMED).remove(&id);
    }))
}
