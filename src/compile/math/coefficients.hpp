// Written by tools/fit_vector_math.py. Change that, not this.
#pragma once

#include "compile/math/arithmetic.hpp"

namespace cotan::detail::vector_math {

/// log(2). An exponent times the first part is exact.
inline constexpr Table ln2_parts{.for_f32 = {0x1.62e4p-1, 0x1.7f7d1cp-20},
                                 .for_f64 = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45}};

/// log10(2), likewise.
inline constexpr Table log10_2_parts{.for_f32 = {0x1.3442p-2, -0x1.95ec1p-19},
                                     .for_f64 = {0x1.34413509f78p-2, 0x1.fef311f12b358p-46}};

/// 1 / log(2).
inline constexpr Table log2_e_parts{.for_f32 = {0x1.715476p+0, 0x1.4ae0cp-26},
                                    .for_f64 = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56}};

/// 1 / log(10).
inline constexpr Table log10_e_parts{.for_f32 = {0x1.bcb7b2p-2, -0x1.5b235ep-27},
                                     .for_f64 = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57}};

/// pi / 2.
inline constexpr Table half_pi_parts{
    .for_f32 = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
    .for_f64 = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}};

/// pi / 2. An integer below 2^20 times any part but the last is exact.
inline constexpr Table short_half_pi_parts{
    .for_f64 = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104}};

/// exp(x) = 1 + x P(x), to 2^-23.9 and 2^-58.0.
inline constexpr Table exp_fit{
    .for_f32 = {0x1.ffffeep-1, 0x1.fffdbcp-2, 0x1.555d46p-3, 0x1.573d4ap-5, 0x1.0eba46p-7},
    .for_f64 = {0x1p+0, 0x1.000000000000ap-1, 0x1.5555555555503p-3, 0x1.555555555069cp-5,
                0x1.1111111124dcep-7, 0x1.6c16c1848228ep-10, 0x1.a01a013c497d6p-13,
                0x1.a019993a5398ap-16, 0x1.71def93023269p-19, 0x1.28ae221c90fadp-22,
                0x1.adca5c654574p-26}};

/// 2^x = 1 + x P(x), to 2^-23.9 and 2^-57.8.
inline constexpr Table exp2_fit{
    .for_f32 = {0x1.62e424p-1, 0x1.ebf9b4p-3, 0x1.c6babap-5, 0x1.3cecd8p-7, 0x1.5aac9cp-10},
    .for_f64 = {0x1.62e42fefa39fp-1, 0x1.ebfbdff82c5a7p-3, 0x1.c6b08d7049dc2p-5,
                0x1.3b2ab6fb9fb3ep-7, 0x1.5d87fe7918653p-10, 0x1.4309130fe06b3p-13,
                0x1.ffcbfa8a1e60bp-17, 0x1.62bfc54705c55p-20, 0x1.b52873e28a432p-24,
                0x1.e61f0455bb30dp-28, 0x1.e509649d3d919p-32}};

/// expm1(x) = x + x^2 P(x), to 2^-26.1 and 2^-61.5.
inline constexpr Table expm1_fit{
    .for_f32 = {0x1.fffffep-2, 0x1.5554bp-3, 0x1.555714p-5, 0x1.122792p-7, 0x1.6b7596p-10},
    .for_f64 = {0x1p-1, 0x1.5555555555559p-3, 0x1.555555555554dp-5, 0x1.111111110f657p-7,
                0x1.6c16c16c1aaf5p-10, 0x1.a01a01b001c3cp-13, 0x1.a01a018e13d9fp-16,
                0x1.71ddf815dbaeep-19, 0x1.27e5132e60f6ep-22, 0x1.af5f1db47c01ap-26,
                0x1.1f1a4548b4726p-29}};

/// sinh(x) = x + x^3 P(x^2), to 2^-26.2 and 2^-61.7.
inline constexpr Table sinh_fit{
    .for_f32 = {0x1.5554bp-3, 0x1.122794p-7},
    .for_f64 = {0x1.5555555555559p-3, 0x1.111111110f655p-7, 0x1.a01a01b003074p-13,
                0x1.71ddf811efef5p-19, 0x1.af5f255eed2ecp-26}};

/// cosh(x) = 1 + x^2 P(x^2), to 2^-33.2 and 2^-58.0.
inline constexpr Table cosh_fit{
    .for_f32 = {0x1p-1, 0x1.5554e4p-5, 0x1.6d514ap-10},
    .for_f64 = {0x1.000000000000bp-1, 0x1.5555555550267p-5, 0x1.6c16c1853d55dp-10,
                0x1.a0199791d2d98p-16, 0x1.28af752212f73p-22}};

/// tanh(x) = x + x^3 P(x^2), to 2^-32.5 and 2^-57.8.
inline constexpr Table tanh_fit{
    .for_f32 = {-0x1.55554ep-2, 0x1.1105a4p-3, -0x1.afe2d6p-5},
    .for_f64 = {-0x1.55555555554bdp-2, 0x1.11111110e0ce6p-3, -0x1.ba1ba1173ad4ap-5,
                0x1.664eca1227e35p-6, -0x1.223c817eb344ap-7, 0x1.c3862c360d2a5p-9}};

/// log(1 + x) = x + x^2 P(x), to 2^-25.0.
inline constexpr Table log1p_fit{.for_f32 = {-0x1.fffffap-2, 0x1.5556f4p-2, -0x1.0004b2p-2,
                                             0x1.98d2b6p-3, -0x1.535994p-3, 0x1.318214p-3,
                                             -0x1.2519f8p-3, 0x1.66095ap-4}};

/// 2 atanh(x) = 2 x + x^3 P(x^2), to 2^-59.5.
inline constexpr Table atanh_fit{.for_f64 = {0x1.5555555555592p-1, 0x1.999999997ff44p-2,
                                             0x1.24924941ddc7p-2, 0x1.c71c5217c9c72p-3,
                                             0x1.74663c22d623cp-3, 0x1.39a1fe9eb5fdcp-3,
                                             0x1.2f02d40d8dbb2p-3}};

/// 2 atanh(x) = 2 x + 2/3 x^3 + x^5 P(x^2), to 2^-73.5.
inline constexpr Table long_atanh_fit{.for_f64 = {0x1.9999999999996p-2, 0x1.2492492492f48p-2,
                                                  0x1.c71c71c5981c5p-3, 0x1.745d18287dde5p-3,
                                                  0x1.3b136505d22e3p-3, 0x1.112065fe2bd59p-3,
                                                  0x1.de3ee2156182ep-4, 0x1.eab9f55ba6a29p-4}};

/// log2((1 + x) / (1 - x)) = x P(x^2), to 2^-37.8.
inline constexpr Table short_log2_fit{.for_f64 = {0x1.71547652beddap+1, 0x1.ec709d12ea78bp-1,
                                                  0x1.27777fd7594fep-1, 0x1.a58d901df41fdp-2,
                                                  0x1.5ce7d2a775384p-2}};

/// 2^x = 1 + x P(x), to 2^-28.9.
inline constexpr Table short_exp2_fit{.for_f64 = {0x1.62e430af09e0dp-1, 0x1.ebfbdc3983c72p-3,
                                                  0x1.c6aee89910c1fp-5, 0x1.3b2d4e5d7ad39p-7,
                                                  0x1.5f3e518c2317ap-10, 0x1.41fafcc43272cp-13}};

/// sin(x) = x + x^3 P(x^2), to 2^-27.7 and 2^-57.5.
inline constexpr Table sin_fit{
    .for_f32 = {-0x1.555544p-3, 0x1.1106aap-7, -0x1.990d76p-13},
    .for_f64 = {-0x1.5555555555545p-3, 0x1.111111110f25fp-7, -0x1.a01a019b4b6b1p-13,
                0x1.71de34ca23df1p-19, -0x1.ae5ddd59de519p-26, 0x1.5d6b1e87c2cb4p-33}};

/// cos(x) = 1 + x^2 P(x^2), to 2^-32.6 and 2^-63.3.
inline constexpr Table cos_fit{
    .for_f32 = {-0x1p-1, 0x1.555548p-5, -0x1.6c0b04p-10, 0x1.99989ap-16},
    .for_f64 = {-0x1p-1, 0x1.5555555555547p-5, -0x1.6c16c16c147d4p-10, 0x1.a01a019bc7a96p-16,
                -0x1.27e4f764f6db7p-22, 0x1.1ee97e0b94607p-29, -0x1.8f76b76a915c4p-37}};

/// atan(x) = x + x^3 P(x^2), to 2^-25.8 and 2^-57.6.
inline constexpr Table atan_fit{
    .for_f32 = {-0x1.5554dcp-2, 0x1.9978eep-3, -0x1.230abp-3, 0x1.b4dfep-4, -0x1.35540cp-4,
                0x1.61f7cp-5, -0x1.0c24cap-6, 0x1.7ec406p-9},
    .for_f64 = {-0x1.5555555555526p-2,  0x1.99999999955b5p-3,  -0x1.249249237f5b6p-3,
                0x1.c71c717fd00d3p-4,   -0x1.745d11ae7b423p-4, 0x1.3b13669a5301bp-4,
                -0x1.110e5127811p-4,    0x1.e1bba66b74de3p-5,  -0x1.ae5e72a77c00ap-5,
                0x1.82dad70a73392p-5,   -0x1.59a3fd25ca6bap-5, 0x1.2c2e57c31285bp-5,
                -0x1.e9f9fae2d9c5bp-6,  0x1.683caf3a4dc42p-6,  -0x1.c78f95d9e29b6p-7,
                0x1.d7b8d0d97327bp-8,   -0x1.7a3938e048bb6p-9, 0x1.b3fa35804b4dbp-11,
                -0x1.3f35c0cfc282ep-13, 0x1.bbecae1651b19p-17}};

/// erf(x) = x + x P(x^2), to 2^-29.3 and 2^-56.0.
inline constexpr Table erf_fit{
    .for_f32 = {0x1.06eba8p-3, -0x1.81273ep-2, 0x1.ce2cf2p-4, -0x1.b7f88cp-6, 0x1.54017p-8,
                -0x1.a3d7ecp-11, 0x1.4916f4p-14},
    .for_f64 = {0x1.06eba8214db68p-3, -0x1.812746b0379b2p-2, 0x1.ce2f21a0408d1p-4,
                -0x1.b82ce311ee08cp-6, 0x1.565bccf7e23f7p-8, -0x1.c02db0148d5a6p-11,
                0x1.f9a2b753337b6p-14, -0x1.f4ca2027986ebp-17, 0x1.b97e4288a015ap-20,
                -0x1.5bfe6b43310c1p-23, 0x1.d6e38c69fe4e7p-27, -0x1.ab14c377f9788p-31}};

/// log2(erfc(x)) = P(x - 1), to 2^-27.7 and 2^-57.1.
inline constexpr Table erf_tail_fit{
    .for_f32 = {-0x1.558eaep+1, -0x1.e75318p+1, -0x1.376416p+0, -0x1.ea425ep-5, 0x1.d24dfcp-7,
                -0x1.55f376p-9, 0x1.12475ap-12},
    .for_f64 = {-0x1.558eada6637f3p+1, -0x1.e75328fe78c2cp+1, -0x1.37627e9b5d8edp+0,
                -0x1.eb313685d8887p-5, 0x1.da57640d06b4bp-7, -0x1.7603d98ab8cfp-9,
                0x1.6701aa51b967fp-12, 0x1.3e3e20a38c16fp-15, -0x1.492a85e1838b4p-15,
                0x1.d42c44736d6eap-17, -0x1.9ccb06d03e2c9p-19, 0x1.3d2196b7c9bfep-22,
                0x1.67bc8d517ffecp-24, -0x1.9e01a62687e2cp-25, 0x1.a67bad0e17632p-27,
                -0x1.05b0d7610d9f3p-29, 0x1.7ac7d800f90adp-33, -0x1.ee362351f3451p-38}};

/// (1 + 2 x) exp(x^2) erfc(x) = 1 + t P(t - 1/2), where t = x / (x + 3), to 2^-27.0 and 2^-56.5.
inline constexpr Table erfc_fit{
    .for_f32 = {0x1.03148cp-1, -0x1.8df4dp+0, 0x1.5d4088p+1, -0x1.b0fd24p+1, 0x1.7974eap+1,
                -0x1.86d0fp+0, 0x1.7697fp-8, 0x1.489cbap-1, -0x1.0359fap-2, -0x1.0e8cb4p-2},
    .for_f64 = {
        0x1.03148b5f9261dp-1,   -0x1.8df4cdbd61a94p+0, 0x1.5d40a2324c5aep+1, -0x1.b0fdddbee470cp+1,
        0x1.79703b4381febp+1,   -0x1.86984b2e16034p+0, 0x1.238721779d51bp-7, 0x1.426c151f7e629p-1,
        -0x1.2b7898bbe6981p-2,  -0x1.b58ad2412655ap-3, 0x1.b202ed87990b8p-3, 0x1.6ac332521fdcbp-4,
        -0x1.17b58240e94bdp-3,  -0x1.cbd7f76c8fd72p-5, 0x1.696028899ac5fp-4, 0x1.9f38a53c8e526p-5,
        -0x1.bc34ba8e3c49cp-5,  -0x1.9bd700a39d0f1p-5, 0x1.a2e916999f0f8p-6, 0x1.6107fbcd15788p-5,
        -0x1.6ecbf521c7ee2p-10, -0x1.6bafce012a3c5p-6, -0x1.0d71a17e2dcbap-7}};

/// erfinv(x) / x = sqrt(pi) / 2 + w P(w - 5/2), where w = -log(1 - x^2), to 2^-26.2 and 2^-55.7.
inline constexpr Table erfinv_fit{
    .for_f32 = {0x1.f7f51cp-3, 0x1.dbe51cp-13, -0x1.cdd3f8p-10, 0x1.aaf81cp-13, 0x1.8c51fep-18,
                -0x1.23b00cp-18, 0x1.7a335cp-22, 0x1.85a8f8p-25, -0x1.2cdfaap-27},
    .for_f64 = {0x1.f7f51afdae3fep-3,   0x1.dbe4239db5b42p-13, -0x1.cdd16cffaf177p-10,
                0x1.aaf86340f4e82p-13,  0x1.89643bcdd09d5p-18, -0x1.2378174b91a14p-18,
                0x1.8df9afa2776bdp-22,  0x1.735dc1577df49p-25, -0x1.99c979577e76ep-27,
                0x1.d47bb06aa2767p-32,  0x1.a74b95a07b554p-33, -0x1.007392ed98559p-35,
                -0x1.b7aae44937d4fp-41, 0x1.7d5151fbc9ae3p-41, -0x1.f94445d319e31p-45,
                -0x1.23208e8562fb1p-47, 0x1.1b1e55acf8eaap-49, -0x1.542171ca4ad16p-56,
                -0x1.342426b8349eep-55, 0x1.28fd4181e617dp-59, 0x1.00bb38fdd434p-62}};

/// erfinv(x) = s + P(1 / s - 5/16), where s = sqrt(w), to 2^-27.9 and 2^-56.8.
inline constexpr Table erfinv_tail_fit{
    .for_f32 = {-0x1.54d2cp-3, -0x1.a53606p-5, 0x1.62716cp-1, -0x1.166826p+0, 0x1.be8b8ap-1,
                -0x1.0a990cp+2, 0x1.53b7eep+3},
    .for_f64 = {-0x1.54d2bfa1a151fp-3,  -0x1.a53557cde35a4p-5,  0x1.626d9664e8273p-1,
                -0x1.16759a64aeff9p+0,  0x1.c9200a9d7abc8p-1,   -0x1.0f59a6f46c0f2p+2,
                0x1.bb81ce6f783f2p+2,   0x1.09ab05bfbabc2p+5,   0x1.3e1e650bb875p+5,
                -0x1.1afdf3619ad32p+10, 0x1.af8bf53ee2f32p+9,   0x1.5e57be32261eap+14,
                -0x1.d1d215589e7e1p+15, -0x1.5fb5bc78625c2p+18, 0x1.221046e8a197ep+21,
                -0x1.3582ed064db06p+17, -0x1.86c07739e1012p+25, 0x1.a7ee93bb33ce8p+27,
                0x1.02dbb564d958ep+28,  -0x1.bfd87f43b29adp+32, 0x1.44023aeaa2e72p+34,
                0x1.f1a1cd62f3c42p+36,  -0x1.6c5f857a15a47p+39, -0x1.2806aba02f132p+40,
                0x1.6768c932e5f6cp+43,  0x1.15aad0dc73587p+42,  -0x1.2954f021232bfp+46}};

}  // namespace cotan::detail::vector_math
