/* Runs of elements in registers. They are held as 32-bit words, since compilers split loads of narrower vectors. */

/* The field of 1, 2 or 4 bytes that starts at byte `at`. */
INLINE uint field(const uint *words, int at, int size)
{
    return size == 4 ? words[at / 4] : words[at / 4] >> at % 4 * 8 & ((1U << size * 8) - 1);
}

/* `word`, with `size` of its bytes from `to` on replaced by those of `other` from `from` on. */
INLINE uint splice(uint word, int to, uint other, int from, int size)
{
#if FORM >= DP4A
    const uint chosen = (size == 1 ? 0xfU : 0xffU) << to * 4;
    uint result;
    __asm__("prmt.b32 %0, %1, %2, %3;"
        : "=r"(result)
        : "r"(word), "r"(other), "r"((0x3210U & ~chosen) | (0x7654U >> from * 4 << to * 4 & chosen)));
    return result;
#else
    const uint chosen = (size == 1 ? 0xffU : 0xffffU) << to * 8;
    return (word & ~chosen) | (other >> from * 8 << to * 8 & chosen);
#endif
}

INLINE void move_field(uint *words, int at, const uint *other, int from, int size)
{
    words[at / 4] = size == 4 ? other[from / 4] : splice(words[at / 4], at % 4, other[from / 4], from % 4, size);
}

INLINE void set_field(uint *words, int at, int size, uint value)
{
    move_field(words, at, &value, 0, size);
}

/* A piece is 1, 2, 4, 8 or 16 bytes, at a multiple of its size. OpenCL 1.2 has no pointer that fits both memories. */
#define DEFINE_ACCESS(space, load, store)                                                                    \
    INLINE void load(uint *words, int at, space const char *from, int piece)                                 \
    {                                                                                                        \
        uint *to = words + at / 4;                                                                           \
        if (piece == 16) {                                                                                   \
            const uint4 four = *(space const uint4 *)from;                                                   \
            to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;                                  \
        } else if (piece == 8) {                                                                             \
            const uint2 two = *(space const uint2 *)from;                                                    \
            to[0] = two.x, to[1] = two.y;                                                                    \
        } else if (piece == 4) {                                                                             \
            to[0] = *(space const uint *)from;                                                               \
        } else {                                                                                             \
            set_field(words, at, piece, piece == 2 ? *(space const ushort *)from : *(space const uchar *)from); \
        }                                                                                                    \
    }                                                                                                        \
    INLINE void store(const uint *words, int at, space char *to, int piece)                                  \
    {                                                                                                        \
        const uint *from = words + at / 4;                                                                   \
        if (piece == 16)                                                                                     \
            *(space uint4 *)to = (uint4)(from[0], from[1], from[2], from[3]);                                \
        else if (piece == 8)                                                                                 \
            *(space uint2 *)to = (uint2)(from[0], from[1]);                                                  \
        else if (piece == 4)                                                                                 \
            *(space uint *)to = from[0];                                                                     \
        else if (piece == 2)                                                                                 \
            *(space ushort *)to = field(words, at, 2);                                                       \
        else                                                                                                 \
            *(space uchar *)to = field(words, at, 1);                                                        \
    }

DEFINE_ACCESS(global, load_global, store_global)
DEFINE_ACCESS(local, load_local, store_local)

#define WORDS(bytes) (((bytes) + 3) / 4)

/* Loads or stores the first `valid` of `bytes` bytes, in pieces that lie `step` apart. */
#define TRANSFER(access, words, memory, bytes, valid, piece, step) \
    UNROLL for (int at_ = 0; at_ < (bytes); at_ += (piece)) if (at_ < (valid)) \
        access(words, at_, (memory) + at_ / (piece) * (step), piece)

/* Most kernels see their output as rows of COLUMNS elements, and give WIDTH neighbours to each work-item. */
#define RUNS ((COLUMNS + WIDTH - 1) / WIDTH)
#define VALID(column) (COLUMNS % WIDTH == 0 ? WIDTH : (int)min((INDEX)WIDTH, (INDEX)(COLUMNS - (column))))

/* Loads `valid` of WIDTH elements of the stage's input. */
#define LOAD_INPUT(words, offset, valid)                                                                         \
    TRANSFER(INPUT_ACCESS, words, INPUT + (offset), WIDTH * SIZE_OF(INPUT_TYPE), (valid)*SIZE_OF(INPUT_TYPE), \
             INPUT_PIECE, INPUT_PIECE)

INLINE float from_short_float(int type, uint bits)
{
    if (type == BF16)
        return as_float(bits << 16);
    const ushort stored = bits;
#if FORM >= DP4A
    float value;
    __asm__("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(stored));
    return value;
#else
    return vload_half(0, (const half *)&stored);
#endif
}

INLINE uint to_short_float(int type, float value)
{
    if (type == BF16)
        return isnan(value) ? 0x7fc0 : (as_uint(value) + 0x7fff + (as_uint(value) >> 16 & 1)) >> 16;
    ushort stored;
#if FORM >= DP4A
    __asm__("cvt.rn.f16.f32 %0, %1;" : "=h"(stored) : "f"(value));
#else
    vstore_half_rte(value, 0, (half *)&stored);
#endif
    return stored;
}

/* What a store to a float type leaves of a value. */
INLINE float narrowed(int type, float value)
{
    return type == F32 ? value : from_short_float(type, to_short_float(type, value));
}

/* The centred value of integer element `i`. */
INLINE long whole_at(const uint *words, int i, int type, int zero_point)
{
    if (type == S64)
        return (long)(upsample(words[2 * i + 1], words[2 * i]) - (ulong)(long)zero_point);
    const int size = SIZE_OF(type), spare = 32 - size * 8;
    const uint bits = field(words, i * size, size);
    return (IS_SIGNED(type) ? (long)((int)(bits << spare) >> spare) : (long)bits) - zero_point;
}

/* The centred value of element `i`. A small integer goes under the exponent of 2^23, since GPUs convert slowly. */
INLINE float real_at(const uint *words, int i, int type, int zero_point)
{
    const int size = SIZE_OF(type);
    if (IS_FLOAT(type))
        return type == F32 ? as_float(words[i]) : from_short_float(type, field(words, i * 2, 2));
    if (size > 2)
        return (float)whole_at(words, i, type, zero_point);
    const uint signs = type == S8 ? 0x80808080U : type == S16 ? 0x80008000U : 0;
    return as_float(splice(0x4b000000U, 0, words[i * size / 4] ^ signs, i * size % 4, size)) -
           (0x1p23F + (zero_point + (type == S8 ? 0x80 : type == S16 ? 0x8000 : 0)));
}

INLINE void put_real(uint *words, int i, int type, float value)
{
    set_field(words, i * SIZE_OF(type), SIZE_OF(type), type == F32 ? as_uint(value) : to_short_float(type, value));
}

INLINE void put_whole(uint *words, int i, int type, long stored)
{
    if (type == S64)
        words[2 * i] = (uint)stored, words[2 * i + 1] = (uint)(stored >> 32);
    else
        set_field(words, i * SIZE_OF(type), SIZE_OF(type), (uint)stored);
}

/* Single elements. */

INLINE long whole_in(global const char *element, int type, int zero_point)
{
    uint words[2] = {0};
    load_global(words, 0, element, SIZE_OF(type));
    return whole_at(words, 0, type, zero_point);
}

INLINE float real_in(global const char *element, int type, int zero_point)
{
    uint words[2] = {0};
    load_global(words, 0, element, SIZE_OF(type));
    return real_at(words, 0, type, zero_point);
}

/* Combines `value` over `count` work-items, a power of two, whose local ids lie `apart`; `rank` is this one's place
 * among them. All get the result. Every work-item of the group must come here. */
#define COMBINE(type, value, rank, count, apart, combine)                                 \
    if ((count) > 1) {                                                                    \
        local type *mine_ = (local type *)shared + get_local_id(0);                       \
        barrier(CLK_LOCAL_MEM_FENCE);                                                     \
        *mine_ = value;                                                                   \
        for (uint reach_ = (count) / 2; reach_ > 0; reach_ /= 2) {                        \
            barrier(CLK_LOCAL_MEM_FENCE);                                                 \
            if ((rank) < reach_)                                                          \
                *mine_ = combine(*mine_, mine_[reach_ * (apart)]);                        \
        }                                                                                 \
        barrier(CLK_LOCAL_MEM_FENCE);                                                     \
        value = *(mine_ - (rank) * (apart));                                              \
    }

#define PLUS(a, b) ((a) + (b))
