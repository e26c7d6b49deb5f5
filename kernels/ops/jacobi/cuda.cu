/* On one GPU the passes and the test for convergence loop inside one cooperative launch. */
#include "kernels/ops/jacobi/pass.cuh"

namespace warpq
{

/* Every block works out the same progress from the same moves. */
template <class T, bool MEASURES>
__global__ void __launch_bounds__(PASS_THREADS, PASS_BLOCKS)
    jacobi(const __grid_constant__ jacobi_loop loop)
{
    __shared__ jacobi_progress progress;
    __shared__ jacobi_pass pass;
    __shared__ bool goes_on;
    jacobi_board &board = *loop.board;
    const bool leads = thread_in_grid() == 0;
    Slice slice;
    auto prepare = [&](int turn) {
        pass.levels = jacobi_next_levels(&progress);
        pass.from = loop.copies[progress.holder];
        pass.to = loop.copies[jacobi_next_holder(&progress)];
        pass.moves = &board.moves[turn];
    };
    if (threadIdx.x == 0) {
        progress = loop.progress;
        pass = loop.pass;
        prepare(0);
    }
    if (leads)
        board.moves[0] = {};
    sync_grid();

    int turn = 0;
    do {
        int next_turn = (turn + 1) % 3;
        if (leads) {
            board.moves[next_turn] = {};
            board.late[turn] = slice.is_up();
        }
        Tile<T, JACOBI_DEPTH, MEASURES>::make_all(pass);
        sync_grid();
        if (threadIdx.x == 0) {
            bool late = board.late[turn];
            jacobi_advance(&progress, &board.moves[turn]);
            goes_on = !late && !jacobi_is_over(&progress);
            prepare(next_turn);
        }
        __syncthreads();
        turn = next_turn;
    } while (goes_on);
    if (leads)
        board.progress = progress;
}

/* Calls `action` with a value of the grid's type, and whether moves are measured as a constant. */
template <class Action> static cudaError_t with_kind(enum dtype dtype, bool measures, Action action)
{
    auto with_cell = [&](auto zero) {
        return measures ? action(zero, std::true_type{}) : action(zero, std::false_type{});
    };
    return dtype == DTYPE_FLOAT32 ? with_cell(float{}) : with_cell(double{});
}

static status launch_loop(const op_call *call, error *err)
{
    const auto &loop = *static_cast<const jacobi_loop *>(call->params);
    auto launch = [&](auto zero, auto measures) {
        using T = decltype(zero);
        return launch_cooperative(jacobi<T, measures()>, call->device,
                                  Tile<T, JACOBI_DEPTH, false>::count(loop.pass), PASS_THREADS, 0,
                                  loop);
    };
    return from_cuda(with_kind(loop.pass.dtype, loop.progress.tolerance > 0, launch),
                     "launch jacobi", err);
}

static status launch_pass(const op_call *call, error *err)
{
    const auto &pass = *static_cast<const jacobi_pass *>(call->params);
    auto launch = [&](auto zero, auto measures) {
        launch_once<decltype(zero), JACOBI_DEPTH, measures()>(pass, cuda_stream(call->device));
        return cudaGetLastError();
    };
    return from_cuda(with_kind(pass.dtype, pass.moves != nullptr, launch), "launch jacobi", err);
}

static status run(const op_call *call, error *err)
{
    return jacobi_solve(call->solver, launch_pass, launch_loop, err);
}

} // namespace warpq

extern "C" const op_kernels jacobi_cuda = {warpq::run, nullptr};
