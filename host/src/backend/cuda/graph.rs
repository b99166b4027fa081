//! The driver's graphs, as chains of nodes.

use std::ptr;

use cust::sys;

use super::driver::{Checked, fetch};
use super::stream::Stream;
use crate::backend::{Command, Executable};
use crate::error::Result;

pub struct Graph {
    stream: &'static Stream,
    /// The description, which must outlive the use of its nodes' handles.
    handle: sys::CUgraph,
    nodes: Vec<sys::CUgraphNode>,
    /// Null until the description is complete.
    executable: sys::CUgraphExec,
}

// SAFETY: as for `Cuda`.
unsafe impl Send for Graph {}
// SAFETY: as for `Cuda`; nothing changes a graph through a shared reference.
unsafe impl Sync for Graph {}

impl Graph {
    pub unsafe fn new(stream: &'static Stream, commands: &mut dyn Iterator<Item = Command>) -> Result<Self> {
        let _context = stream.cuda.enter()?;
        // SAFETY: each call writes the handle asked for, and the caller vouches for the commands.
        unsafe {
            let handle = fetch(|graph| sys::cuGraphCreate(graph, 0))?;
            let mut graph = Self { stream, handle, nodes: Vec::new(), executable: ptr::null_mut() };
            for command in commands {
                graph.add(&command)?;
            }
            graph.executable = fetch(|executable| {
                sys::cuGraphInstantiate_v2(executable, handle, ptr::null_mut(), ptr::null_mut(), 0)
            })?;
            Ok(graph)
        }
    }

    unsafe fn add(&mut self, command: &Command) -> Result<()> {
        let (graph, context, mut node) = (self.handle, self.stream.cuda.context.as_raw(), ptr::null_mut());
        let (last, count) = self.nodes.last().map_or((ptr::null(), 0), |last| (ptr::from_ref(last), 1));
        // SAFETY: each call writes a node, and copies the description that it is given.
        unsafe {
            match *command {
                Command::Launch(ref task) => self.stream.describe(task, 0, |call| {
                    sys::cuGraphAddKernelNode(&mut node, graph, last, count, call).checked()?;
                    if !task.is_cooperative() {
                        return Ok(());
                    }
                    // Newer drivers' union of attributes has 64 bytes.
                    let (on, attribute) =
                        ([1u64; 8], sys::CUkernelNodeAttrID::CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE);
                    sys::cuGraphKernelNodeSetAttribute(node, attribute, on.as_ptr().cast()).checked()
                }),
                Command::Copy { to, from, size } => {
                    sys::cuGraphAddMemcpyNode(&mut node, graph, last, count, &copy(to, from, size), context)
                        .checked()
                }
                Command::Zero { address, size } => {
                    sys::cuGraphAddMemsetNode(&mut node, graph, last, count, &zero(address, size), context)
                        .checked()
                }
            }
        }?;
        self.nodes.push(node);
        Ok(())
    }
}

impl Executable for Graph {
    unsafe fn update(&mut self, position: usize, command: &Command) -> Result<()> {
        let _context = self.stream.cuda.enter()?;
        let (graph, node, context) =
            (self.executable, self.nodes[position], self.stream.cuda.context.as_raw());
        // SAFETY: the node is of the command's kind, and each call copies the description that it is given.
        unsafe {
            match *command {
                Command::Launch(ref task) => self.stream.describe(task, 0, |call| {
                    sys::cuGraphExecKernelNodeSetParams(graph, node, call).checked()
                }),
                Command::Copy { to, from, size } => {
                    sys::cuGraphExecMemcpyNodeSetParams(graph, node, &copy(to, from, size), context).checked()
                }
                Command::Zero { address, size } => {
                    sys::cuGraphExecMemsetNodeSetParams(graph, node, &zero(address, size), context).checked()
                }
            }
        }
    }

    unsafe fn launch(&self, ticket: u64) -> Result<()> {
        let _context = self.stream.cuda.enter()?;
        self.stream.faults.announce_replay(ticket, self.stream.handle)?;
        // SAFETY: the caller vouches for the memory that the commands use.
        unsafe { sys::cuGraphLaunch(self.executable, self.stream.handle) }.checked()
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handles. The driver keeps a running graph until it ends.
        unsafe {
            if !self.executable.is_null() {
                _ = self.stream.cuda.call(|| sys::cuGraphExecDestroy(self.executable));
            }
            _ = self.stream.cuda.call(|| sys::cuGraphDestroy(self.handle));
        }
    }
}

fn copy(to: u64, from: u64, size: usize) -> sys::CUDA_MEMCPY3D {
    let (mut copy, device) =
        (std::mem::MaybeUninit::<sys::CUDA_MEMCPY3D>::zeroed(), sys::CUmemorytype::CU_MEMORYTYPE_DEVICE);
    // SAFETY: zero is valid for every field but these two.
    let blank = unsafe {
        (&raw mut (*copy.as_mut_ptr()).srcMemoryType).write(device);
        (&raw mut (*copy.as_mut_ptr()).dstMemoryType).write(device);
        copy.assume_init()
    };
    sys::CUDA_MEMCPY3D { srcDevice: from, dstDevice: to, WidthInBytes: size, Height: 1, Depth: 1, ..blank }
}

fn zero(address: u64, size: usize) -> sys::CUDA_MEMSET_NODE_PARAMS {
    sys::CUDA_MEMSET_NODE_PARAMS { dst: address, pitch: 0, value: 0, elementSize: 1, width: size, height: 1 }
}
