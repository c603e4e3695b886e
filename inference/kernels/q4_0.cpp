// Multiplies Q4_0 weights by Q8_0 activations on x86. scripts/engine.cmake compiles it into llama.cpp,
// in place of the two functions at its end.
//
// Each lane of a vector holds one output, so nothing is summed across lanes. The weights stay unsigned,
// as the processor's dot product wants them, and their offset of 8 is taken off once a block.

#include "repack.h"

#include <immintrin.h>

#include <algorithm>
#include <cstring>
#include <vector>

#if defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)

namespace {

// For one block of up to four tokens: what the weights' offset adds to each product, and its scale.
struct Terms {
    __v4si offsets;
    __m128 scales;
};

// Four of a token's 32 activations. `gap` is the distance between its runs of 8.
inline int32_t word(const int8_t * activations, int gap, int place) {
    int32_t four;
    std::memcpy(&four, activations + place / 2 * gap + place % 2 * 4, 4);
    return four;
}

// A block_q4_0x8 holds 32 weights of each of 8 outputs, as two halves of 8 bytes an output.
// A byte's low nibble is a weight, and its high nibble is the one 16 places on.
#if defined(__AVX512VNNI__) && defined(__AVX512BW__)

using Ints = __v16si;
using Floats = __m512;
constexpr int OUTPUTS = 16, MOST_TOKENS = 16;

// Every output's four bytes at the given place of its sixteen.
inline Ints words(const block_q4_0x8 & first, const block_q4_0x8 & second, int place) {
    const Ints even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return (Ints) _mm512_permutex2var_epi32(_mm512_loadu_si512(first.qs + place / 2 * 64),
                                            (__m512i) (even + place % 2),
                                            _mm512_loadu_si512(second.qs + place / 2 * 64));
}

inline Floats scales(const block_q4_0x8 & first, const block_q4_0x8 & second) {
    return _mm512_cvtph_ps(_mm256_loadu2_m128i((const __m128i *) second.d, (const __m128i *) first.d));
}

inline Floats dot(const Ints (&weights)[8], const int8_t * activations, int gap, int32_t offset) {
    __m512i sum = _mm512_set1_epi32(offset);
#pragma GCC unroll 8
    for (int place = 0; place < 8; place++) {
        sum = _mm512_dpbusd_epi32(sum, (__m512i) weights[place], _mm512_set1_epi32(word(activations, gap, place)));
    }
    return _mm512_cvtepi32_ps(sum);
}

#else

using Ints = __v8si;
using Floats = __m256;
constexpr int OUTPUTS = 8, MOST_TOKENS = 8;

inline Ints words(const block_q4_0x8 & block, const block_q4_0x8 &, int place) {
    const float * half = (const float *) (block.qs + place / 2 * 64);
    const __m256 low = _mm256_loadu_ps(half), high = _mm256_loadu_ps(half + 8);
    const __m256 mixed = place % 2 ? _mm256_shuffle_ps(low, high, 0xDD) : _mm256_shuffle_ps(low, high, 0x88);
    return (Ints) _mm256_permute4x64_epi64((__m256i) mixed, 0xD8);
}

inline Floats scales(const block_q4_0x8 & block, const block_q4_0x8 &) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *) block.d));
}

inline Floats dot(const Ints (&weights)[8], const int8_t * activations, int gap, int32_t offset) {
#if defined(__AVXVNNI__)
    __m256i sum = _mm256_set1_epi32(offset);
#pragma GCC unroll 8
    for (int place = 0; place < 8; place++) {
        sum = _mm256_dpbusd_avx_epi32(sum, (__m256i) weights[place], _mm256_set1_epi32(word(activations, gap, place)));
    }
    return _mm256_cvtepi32_ps(sum);
#else
    // Sixteen products of at most 15 * 128 fit 16 bits.
    __m256i pairs = _mm256_setzero_si256();
#pragma GCC unroll 8
    for (int place = 0; place < 8; place++) {
        const __m256i four = _mm256_set1_epi32(word(activations, gap, place));
        pairs = _mm256_add_epi16(pairs, _mm256_maddubs_epi16((__m256i) weights[place], four));
    }
    return _mm256_cvtepi32_ps((__m256i) ((Ints) _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)) + offset));
#endif
}

#endif

constexpr int PREFETCHED_BYTES = 2048;

// `Input` holds GROUP tokens' activations, in turns of 8 bytes. Each group's blocks lie together.
template <int TOKENS, int GROUP, typename Input>
void tile(int blocks, const block_q4_0x8 * first, int outputs, const Input * in, const Terms * terms, float * out,
          size_t stride) {
    const block_q4_0x8 * second = outputs > 8 ? first + blocks : first;
    Floats sums[TOKENS] = {};
    for (int block = 0; block < blocks; block++) {
        for (int line = 0; line < (int) sizeof(block_q4_0x8); line += 64) {
            __builtin_prefetch((const char *) (first + block) + PREFETCHED_BYTES + line);
            __builtin_prefetch((const char *) (second + block) + PREFETCHED_BYTES + line);
        }
        Ints weights[8];
#pragma GCC unroll 4
        for (int place = 0; place < 4; place++) {
            // llama.cpp flips each nibble's top bit as it repacks them.
            const Ints nibbles = words(first[block], second[block], place) ^ (int) 0x88888888;
            weights[place] = nibbles & 0x0F0F0F0F;
            weights[place + 4] = nibbles >> 4 & 0x0F0F0F0F;
        }
        const Floats scale = scales(first[block], second[block]);
#pragma GCC unroll 16
        for (int token = 0; token < TOKENS; token++) {
            const int at = token / GROUP * blocks + block, member = token % GROUP;
            const Floats product = dot(weights, in[at].qs + member * 8, GROUP * 8, terms[at].offsets[member]);
            sums[token] += product * (scale * terms[at].scales[member]);
        }
    }
#pragma GCC unroll 16
    for (int token = 0; token < TOKENS; token++) {
        const Floats sum = sums[token];
        std::memcpy(out + token * stride, &sum, outputs > 8 ? sizeof(sum) : 8 * sizeof(float));
    }
}

// The sum of each run of 8 signed bytes.
inline __v4di run_sums(const int8_t * bytes) {
    const __m256i raised = _mm256_xor_si256(_mm256_loadu_si256((const __m256i *) bytes), _mm256_set1_epi8(-128));
    return (__v4di) _mm256_sad_epu8(raised, _mm256_setzero_si256()) - 8 * 128;
}

inline Terms terms_of(const block_q8_0 & block) {
    const __v4di sums = run_sums(block.qs);
    return {__v4si{-8 * (int32_t) (sums[0] + sums[1] + sums[2] + sums[3])}, __m128{_cvtsh_ss(block.d)}};
}

inline Terms terms_of(const block_q8_0x4 & block) {
    const __v4di sums = run_sums(block.qs) + run_sums(block.qs + 32) + run_sums(block.qs + 64) + run_sums(block.qs + 96);
    return {-8 * __builtin_convertvector(sums, __v4si), _mm_cvtph_ps(_mm_loadl_epi64((const __m128i *) block.d))};
}

template <int TOKENS, int GROUP, typename Input>
void multiply(int blocks, const void * weights, int outputs, const Input * in, float * out, size_t stride) {
    thread_local std::vector<Terms> held;
    held.resize(TOKENS / GROUP * blocks);
    Terms * terms = held.data();
    std::transform(in, in + held.size(), terms, [](const Input & block) { return terms_of(block); });
    for (int output = 0; output < outputs; output += OUTPUTS) {
        const block_q4_0x8 * first = (const block_q4_0x8 *) weights + output / 8 * blocks;
        tile<TOKENS, GROUP>(blocks, first, outputs - output, in, terms, out + output, stride);
    }
}

}  // namespace

void ggml_gemv_q4_0_8x8_q8_0(int width, float * out, size_t stride, const void * weights, const void * input, int,
                             int outputs) {
    multiply<1, 1>(width / QK8_0, weights, outputs, (const block_q8_0 *) input, out, stride);
}

// The tokens come in fours. A few are taken at a time, so that their sums stay in registers.
void ggml_gemm_q4_0_8x8_q8_0(int width, float * out, size_t stride, const void * weights, const void * input,
                             int tokens, int outputs) {
    using Input = block_q8_0x4;
    static constexpr decltype(&multiply<4, 4, Input>) BY_GROUPS[] = {
        multiply<4, 4, Input>, multiply<8, 4, Input>, multiply<12, 4, Input>, multiply<16, 4, Input>};
    const int blocks = width / QK8_0;
    for (int done = 0; done < tokens; done += MOST_TOKENS) {
        const Input * in = (const Input *) input + done / 4 * blocks;
        BY_GROUPS[std::min(tokens - done, MOST_TOKENS) / 4 - 1](blocks, weights, outputs, in, out + done * stride, stride);
    }
}

#else

void ggml_gemv_q4_0_8x8_q8_0(int width, float * out, size_t stride, const void * weights, const void * input,
                             int tokens, int outputs) {
    ggml_gemv_q4_0_8x8_q8_0_generic(width, out, stride, weights, input, tokens, outputs);
}

void ggml_gemm_q4_0_8x8_q8_0(int width, float * out, size_t stride, const void * weights, const void * input,
                             int tokens, int outputs) {
    ggml_gemm_q4_0_8x8_q8_0_generic(width, out, stride, weights, input, tokens, outputs);
}

#endif
