; What Rust cannot say on this target: address spaces, vector accesses and NVVM intrinsics.
; The builder links this file into every kernel; gpu.rs declares its functions.
target triple = "nvptx64-nvidia-cuda"

@ndcuda_dynamic = external addrspace(3) global [0 x i8], align 16

; A cast from an address space lets LLVM choose ld.global and ld.shared over generic accesses.
define ptr @ndcuda_global(i64 %address) {
  %global = inttoptr i64 %address to ptr addrspace(1)
  %generic = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %generic
}

define ptr @ndcuda_from_shared(ptr addrspace(3) %shared) {
  %generic = addrspacecast ptr addrspace(3) %shared to ptr
  ret ptr %generic
}

define ptr @ndcuda_dynamic_shared() {
  ret ptr addrspacecast (ptr addrspace(3) @ndcuda_dynamic to ptr)
}

define i32 @ndcuda_dynamic_shared_size() {
  %size = call i32 asm "mov.u32 $0, %dynamic_smem_size;", "=r"()
  ret i32 %size
}

define i32 @ndcuda_clock() {
  %cycles = call i32 asm sideeffect "mov.u32 $0, %clock;", "=r"()
  ret i32 %cycles
}

; rustc would split an aligned 16-byte struct into scalars.
define void @ndcuda_move16(ptr %to, ptr %from) {
  %vector = load <4 x i32>, ptr %from, align 16
  store <4 x i32> %vector, ptr %to, align 16
  ret void
}

define void @ndcuda_move16_past_cache(ptr %to, ptr %from) {
  %global = addrspacecast ptr %to to ptr addrspace(1)
  %vector = load <4 x i32>, ptr %from, align 16
  %a = extractelement <4 x i32> %vector, i32 0
  %b = extractelement <4 x i32> %vector, i32 1
  %c = extractelement <4 x i32> %vector, i32 2
  %d = extractelement <4 x i32> %vector, i32 3
  call void asm sideeffect "st.global.L1::no_allocate.v4.b32 [$0], {$1, $2, $3, $4};", "l,r,r,r,r"(ptr addrspace(1) %global, i32 %a, i32 %b, i32 %c, i32 %d) nounwind memory(argmem: write, inaccessiblemem: readwrite)
  ret void
}

; The builder sends the `half` crate's software conversions here.
define i16 @ndcuda_f32_to_f16(float %single) {
  %half = fptrunc float %single to half
  %bits = bitcast half %half to i16
  ret i16 %bits
}

define float @ndcuda_f16_to_f32(i16 %bits) {
  %half = bitcast i16 %bits to half
  %single = fpext half %half to float
  ret float %single
}

define void @ndcuda_thread_idx(ptr %out) {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  call void @put3(ptr %out, i32 %x, i32 %y, i32 %z)
  ret void
}

define void @ndcuda_block_idx(ptr %out) {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  call void @put3(ptr %out, i32 %x, i32 %y, i32 %z)
  ret void
}

define void @ndcuda_block_dim(ptr %out) {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ntid.z()
  call void @put3(ptr %out, i32 %x, i32 %y, i32 %z)
  ret void
}

define void @ndcuda_grid_dim(ptr %out) {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.z()
  call void @put3(ptr %out, i32 %x, i32 %y, i32 %z)
  ret void
}

define private void @put3(ptr %out, i32 %x, i32 %y, i32 %z) {
  store i32 %x, ptr %out
  %second = getelementptr i32, ptr %out, i64 1
  store i32 %y, ptr %second
  %third = getelementptr i32, ptr %out, i64 2
  store i32 %z, ptr %third
  ret void
}

; The unaligned barrier: threads may reach it at different instructions, and those that have
; exited are not waited for.
define void @ndcuda_barrier() convergent {
  call void @llvm.nvvm.barrier.cta.sync.all(i32 0)
  ret void
}

define i32 @ndcuda_shuffle(i32 %mask, i32 %value, i32 %lane) convergent {
  %result = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 %mask, i32 %value, i32 %lane, i32 31)
  ret i32 %result
}

define i32 @ndcuda_barrier_count(i32 %vote) convergent {
  %count = call i32 asm sideeffect "{ .reg .pred %vote; setp.ne.u32 %vote, $1, 0; barrier.red.popc.u32 $0, 0, %vote; }", "=r,r,~{memory}"(i32 %vote) convergent
  ret i32 %count
}

define i32 @ndcuda_ballot(i32 %mask, i32 %vote) convergent {
  %bit = icmp ne i32 %vote, 0
  %votes = call i32 @llvm.nvvm.vote.ballot.sync(i32 %mask, i1 %bit)
  ret i32 %votes
}

define i32 @ndcuda_match_any(i32 %mask, i32 %value) convergent {
  %same = call i32 @llvm.nvvm.match.any.sync.i32(i32 %mask, i32 %value)
  ret i32 %same
}

define void @ndcuda_sync_warp(i32 %mask) convergent {
  call void @llvm.nvvm.bar.warp.sync(i32 %mask)
  ret void
}

define i32 @ndcuda_active_mask() convergent {
  %mask = call i32 @llvm.nvvm.activemask()
  ret i32 %mask
}

define float @ndcuda_add_f32(ptr %address, float %value) {
  %old = atomicrmw fadd ptr %address, float %value syncscope("device") monotonic
  ret float %old
}

define double @ndcuda_add_f64(ptr %address, double %value) {
  %old = atomicrmw fadd ptr %address, double %value syncscope("device") monotonic
  ret double %old
}

define void @ndcuda_prefetch(ptr %address) {
  call void asm sideeffect "prefetch.L2 [$0];", "l"(ptr %address)
  ret void
}

define i32 @ndcuda_high_product(i32 %a, i32 %b) {
  %high = call i32 asm "mul.hi.u32 $0, $1, $2;", "=r,r,r"(i32 %a, i32 %b) nounwind willreturn memory(none)
  ret i32 %high
}

define void @ndcuda_block_fence() {
  call void @llvm.nvvm.membar.cta()
  ret void
}

define void @ndcuda_device_fence() {
  call void @llvm.nvvm.membar.gl()
  ret void
}

define void @ndcuda_system_fence() {
  call void @llvm.nvvm.membar.sys()
  ret void
}

; Ends the thread. Unlike `trap`, this leaves the CUDA context usable.
define void @ndcuda_exit() {
  call void asm sideeffect "exit;", "~{memory}"()
  unreachable
}
