#include "base/sha1.h"

enum { BLOCK_SIZE = 64, LENGTH_SIZE = 8, STATE_WORDS = 5, ROUNDS = 80 };

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t mix(unsigned round, uint32_t b, uint32_t c, uint32_t d)
{
    switch (round / (ROUNDS / 4)) {
    case 0:
        return ((b & c) | (~b & d)) + 0x5a827999;
    case 1:
        return (b ^ c ^ d) + 0x6ed9eba1;
    case 2:
        return ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc;
    default:
        return (b ^ c ^ d) + 0xca62c1d6;
    }
}

static void add_block(uint32_t state[STATE_WORDS], const uint8_t block[BLOCK_SIZE])
{
    uint32_t words[ROUNDS];
    uint32_t work[STATE_WORDS];
    memcpy(work, state, sizeof work);
    for (size_t i = 0; i < ROUNDS; i++) {
        words[i] = i < BLOCK_SIZE / 4
                       ? (uint32_t)decode_uint(block + 4 * i, 4, true)
                       : rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
        uint32_t next = rotate(work[0], 5) + mix((unsigned)i, work[1], work[2], work[3]) + work[4] + words[i];
        work[1] = rotate(work[1], 30);
        memmove(work + 1, work, sizeof work - sizeof *work);
        work[0] = next;
    }
    for (size_t i = 0; i < STATE_WORDS; i++)
        state[i] += work[i];
}

void sha1(struct span message, uint8_t digest[SHA1_SIZE])
{
    uint32_t state[STATE_WORDS] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    uint8_t block[BLOCK_SIZE];
    size_t padded = (message.size + LENGTH_SIZE + BLOCK_SIZE) / BLOCK_SIZE * BLOCK_SIZE;
    for (size_t i = 0; i < padded; i++) {
        uint8_t padding = i == message.size ? 0x80 : 0;
        if (padded - i <= LENGTH_SIZE)
            padding = (uint8_t)((uint64_t)message.size * 8 >> 8 * (padded - 1 - i));
        block[i % BLOCK_SIZE] = i < message.size ? message.data[i] : padding;
        if (i % BLOCK_SIZE == BLOCK_SIZE - 1)
            add_block(state, block);
    }
    for (size_t i = 0; i < SHA1_SIZE; i++)
        digest[i] = (uint8_t)(state[i / 4] >> (24 - 8 * (i % 4)));
}
