// Written by tools/fit_special_functions.py. Change that, not this.
#pragma once

#include "loops/polynomial.hpp"

namespace cotan::detail::special {

using loops::Table;

/// The positive zero of digamma.
inline constexpr Table digamma_root_parts{.for_f32 = {0x1.762d86p+0, 0x1.ab5f2p-27},
                                          .for_f64 = {0x1.762d86356be3fp+0, 0x1.b86a722197829p-54}};

/// lgamma(x) = (x - 1) (x - 2) P((x - 3) / (x + 3)), from 1 to 9, to 2^-24.9 and 2^-53.9.
inline constexpr Table lgamma_fit{
    .for_f32 = {0x1.62e43p-2, -0x1.673a8ep-2, 0x1.f5ff9p-4, -0x1.fb4c46p-4, 0x1.41f96ap-4,
                -0x1.4245cep-4, 0x1.f29596p-5, -0x1.ef1278p-5, 0x1.1cb84p-5, -0x1.1d72a2p-5,
                0x1.4b32a2p-4, -0x1.454586p-4},
    .for_f64 = {
        0x1.62e42fefa39efp-2,  -0x1.673a8e16a4e0ap-2, 0x1.f5fdbc59ddcedp-4, -0x1.fb4aa4ac2441bp-4,
        0x1.425f85e86a66fp-4,  -0x1.42a34e862a192p-4, 0x1.e47a0f5abf468p-5, -0x1.e1cb26dd2620fp-5,
        0x1.866b20e923919p-5,  -0x1.82f10081b2258p-5, 0x1.478341cc9bb23p-5, -0x1.4414d341fa90fp-5,
        0x1.1a2d3aa622eefp-5,  -0x1.176e5c2d580a8p-5, 0x1.f08954cafecedp-6, -0x1.e41b94c81da6p-6,
        0x1.b3a6fb384896dp-6,  -0x1.e2d84430e370cp-6, 0x1.bc891ad29e1e2p-6, -0x1.5d09a7640b7b8p-7,
        0x1.24937b6eea5d8p-7,  -0x1.0bda2e107f7ap-4,  0x1.007ed8d7a7cf6p-4, 0x1.0f44ac002d8f4p-4,
        -0x1.07d0ff42ddc76p-4, -0x1.b48beabc01d74p-4, 0x1.9fd5a363476edp-4}};

/// lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x, from 8, to 2^-29.3 and
/// 2^-58.6.
inline constexpr Table stirling_fit{
    .for_f32 = {0x1.555546p-4, -0x1.6a1b42p-9},
    .for_f64 = {0x1.5555555555545p-4, -0x1.6c16c16b2d38cp-9, 0x1.a019fa34e8af3p-11,
                -0x1.380d07522c93dp-11, 0x1.b68cd276db2d4p-11, -0x1.ac3f3a3f702dep-10}};

/// digamma(x) = (x - root) P((x - 3) / (x + 3)) / (x + 3), from 1 to 9, to 2^-23.0 and 2^-53.2.
inline constexpr Table digamma_fit{
    .for_f32 = {0x1.ccae94p+1, -0x1.32376ap+0, 0x1.e44f6ap+0, -0x1.2efceep+0, 0x1.9c6a04p+0,
                -0x1.345372p+0, 0x1.9c861p+0, -0x1.5e8d36p+0, 0x1.bcff1p-1, -0x1.0a81fep-1,
                0x1.ab368cp+1, -0x1.a075a8p+1},
    .for_f64 = {
        0x1.ccae971722afp+1,   -0x1.32379f831fbcdp+0, 0x1.e447ff59be1abp+0, -0x1.2ee72ad67da81p+0,
        0x1.9dc02dfa37593p+0,  -0x1.36db7d0fcb378p+0, 0x1.868d69d1bf37cp+0, -0x1.3e8d1d973dba7p+0,
        0x1.7c1ce5c552529p+0,  -0x1.445fb4a56e1b3p+0, 0x1.763db81f215p+0,   -0x1.489bf9a1d48d1p+0,
        0x1.724d334723073p+0,  -0x1.4b861135d0721p+0, 0x1.70fa06ca4966dp+0, -0x1.5042a79547bd7p+0,
        0x1.60eb64ea5e4f9p+0,  -0x1.3cc4c250ff5bp+0,  0x1.c0111fadec788p+0, -0x1.c5df3088c6082p+0,
        -0x1.6e169c72466bep-4, 0x1.3989c80fba3b1p-1,  0x1.810078ad2cb6p+2,  -0x1.b6bcbc25645c1p+2,
        -0x1.d253833e74328p+2, 0x1.0f96351590631p+3,  0x1.380cf06272b6ap+3, -0x1.465598c155b97p+3}};

/// digamma(x) = log(x) - 1 / (2 x) + P(1 / x^2) / x^2, from 8, to 2^-30.7 and 2^-58.9.
inline constexpr Table digamma_tail_fit{
    .for_f32 = {-0x1.5554e8p-4, 0x1.0e49fp-7},
    .for_f64 = {-0x1.5555555555339p-4, 0x1.1111110be0e5ep-7, -0x1.04102ffe9b894p-8,
                0x1.11042a9b31bbp-8, -0x1.eb7d14572b00ep-8, 0x1.1af58ffd041b5p-6}};

/// sin(pi x) / pi = x + x^3 P(x^2), up to 1/2, to 2^-27.2 and 2^-61.3.
inline constexpr Table sinpi_fit{
    .for_f32 = {-0x1.a51a5ap+0, 0x1.9f993cp-1, -0x1.8607dp-3, 0x1.950198p-6},
    .for_f64 = {-0x1.a51a6625307d3p+0, 0x1.9f9cb402bc429p-1, -0x1.86a8e4720a1dbp-3,
                0x1.ac6805cc899c7p-6, -0x1.33816997bbb73p-9, 0x1.3746a1853f2fcp-13,
                -0x1.d3e6a3fc9bc69p-18, 0x1.07437a0b3f595p-22}};

/// cos(pi x) = (1 - 4 x^2) (1 + x^2 P(x^2)), up to 1/2, to 2^-29.6 and 2^-55.5.
inline constexpr Table cospi_fit{
    .for_f32 = {-0x1.de9e6p-1, 0x1.472a7cp-2, -0x1.d47ab8p-5, 0x1.8c0ca8p-8},
    .for_f64 = {-0x1.de9e64df22ebdp-1, 0x1.472be12240a88p-2, -0x1.d4fcd82e4acep-5,
                0x1.9f05c996f3f3cp-8, -0x1.f309246269ffcp-12, 0x1.b22df553f02a4p-16,
                -0x1.155f32a5316e1p-20}};

/// atanh(x) = x + x^3 P(x^2), up to 1/3, to 2^-27.7 and 2^-59.4.
inline constexpr Table atanh_fit{
    .for_f32 = {0x1.555502p-2, 0x1.99d1cap-3, 0x1.1ec07p-3, 0x1.1ec908p-3},
    .for_f64 = {0x1.5555555555535p-2, 0x1.99999999a073p-3, 0x1.249249208e05cp-3,
                0x1.c71c741b6144ap-4, 0x1.745cb42d76339p-4, 0x1.3b1dd71d36b5fp-4,
                0x1.1068046befb4ap-4, 0x1.efd406a34e052p-5, 0x1.55c51b1d19496p-5,
                0x1.5c6527512516bp-4}};

/// density(x) / ndtr(-x) - x = P((x - 4) / (x + 4)) / (x + 4), from 0, to 2^-24.3 and 2^-54.0.
inline constexpr Table mean_excess_fit{
    .for_f32 = {0x1.ce0b1ep+0, -0x1.2ea502p+0, 0x1.9b9a82p-2, 0x1.14a7c4p-4, -0x1.1b14b2p-3,
                0x1.125966p-5, 0x1.0378fcp-5, -0x1.47d112p-6, -0x1.2f786ep-8, 0x1.a9badap-8,
                -0x1.57e82ap-24, -0x1.1c4232p-10, 0x1.1bb114p-13},
    .for_f64 = {0x1.ce0b1e5a9c1bdp+0,   -0x1.2ea4f4473593dp+0,  0x1.9b9a89c505cd7p-2,
                0x1.148dadc526e25p-4,   -0x1.1b1571333f4bcp-3,  0x1.1419b6ca6d9c1p-5,
                0x1.03548cc6916adp-5,   -0x1.54cb6dbf29c11p-6,  -0x1.262a09fe37732p-8,
                0x1.04e128242796bp-7,   -0x1.87bc13e6794efp-12, -0x1.45d155d3db6e2p-9,
                0x1.37e113973bb84p-11,  0x1.5ce9258bd23bfp-11,  -0x1.2f5dd6bb24f67p-12,
                -0x1.3b427725db667p-13, 0x1.b822dfca3504bp-14,  0x1.ad599ad40cffdp-16,
                -0x1.0aac0c3323e0dp-15, -0x1.84784651f92dfp-20, 0x1.137266ef5c61cp-17,
                -0x1.30b04f8b7d7b9p-20, -0x1.da4d9e56acc28p-20, 0x1.2f882a1aab72ep-21,
                0x1.3de6eec884eeap-22,  -0x1.25fef42aee5c6p-23, -0x1.1e4154ff43a4bp-25,
                0x1.0275bcbf17c19p-26,  0x1.e4ce1afefbba7p-30}};

/// ndtri(1/2 + x) = x P(x^2), up to 1/4, to 2^-26.0 and 2^-53.6.
inline constexpr Table ndtri_fit{
    .for_f32 = {0x1.40d932p+1, 0x1.4ffeb4p+1, 0x1.7116bcp+2, 0x1.00dc44p+4, 0x1.1c35ecp+5,
                0x1.277d88p+8},
    .for_f64 = {0x1.40d931ff62706p+1, 0x1.4ffddeaa22afbp+1, 0x1.71713083054d5p+2,
                0x1.f55d0d6636969p+3, 0x1.78494d01426cfp+5, 0x1.2ba8be8aaf466p+7,
                0x1.f04698cfa64f3p+8, 0x1.a697e2a166d45p+10, 0x1.6cc7094e14105p+12,
                0x1.59b556b1c215bp+14, 0x1.51d6266363052p+15, 0x1.58adb3b0eeae9p+19,
                -0x1.4d14dfb255cf5p+21, 0x1.27dab6f1aadcdp+24}};

/// -ndtri(exp(-x^2 / 2)) = x + P(1 / x), from 1.6, to 2^-13.5 and 2^-13.5.
inline constexpr Table ndtri_estimate_fit{
    .for_f32 = {-0x1.a8b38ap-6, -0x1.f2476ap+1, 0x1.794454p+3, -0x1.08fc0cp+5, 0x1.db578ap+5,
                -0x1.cf8862p+5, 0x1.74ae7cp+4},
    .for_f64 = {-0x1.a8b38ab480fe7p-6, -0x1.f24769e9bc323p+1, 0x1.7944531e8753cp+3,
                -0x1.08fc0aa62b8p+5, 0x1.db5786c90964bp+5, -0x1.cf885dddb0d5dp+5,
                0x1.74ae765c5a7f7p+4}};

/// i0e(x) = (1 + x P(v)) / (1 + x), where v = 2 x / (x + 8) - 1/2, up to 8, to 2^-28.5 and 2^-58.9.
inline constexpr Table i0e_fit{
    .for_f32 = {-0x1.1d99ecp-6, 0x1.7c0be4p-3, -0x1.3dbabcp-3, -0x1.9d3112p-3, 0x1.b3732p-1,
                -0x1.6e9666p+0, 0x1.622056p+0, -0x1.4c46dep-1, -0x1.75c0bap-4, 0x1.e9e68ap-3,
                -0x1.46ffa8p-6, -0x1.135246p-4, 0x1.f6840ep-7},
    .for_f64 = {-0x1.1d99ed00b5071p-6,  0x1.7c0be39b1cf3ap-3,   -0x1.3dba9fc305439p-3,
                -0x1.9d311503cb36bp-3,  0x1.b371ab43b3ee9p-1,   -0x1.6e95a38e3e30fp+0,
                0x1.622f35cb1d867p+0,   -0x1.4c7190c953288p-1,  -0x1.7e790679f2497p-4,
                0x1.f104b561f5e7p-3,    -0x1.5a53f243935bap-7,  -0x1.560de7456ff3ap-4,
                -0x1.cc5949ad3ae22p-10, 0x1.e839456dfaa72p-6,   0x1.fc8b15ef1d596p-8,
                -0x1.1bd1b97730019p-7,  -0x1.91798053fc48p-8,   0x1.635b2085f9331p-11,
                0x1.5de0ba93e16e2p-9,   0x1.28dcc44758162p-10,  -0x1.b8edaf785787ep-12,
                -0x1.7b30b38216a4ap-11, -0x1.fbc3b2ed4a024p-13, 0x1.680b11abe6a51p-13,
                0x1.1d3dfd244ebe6p-13}};

/// i1e(x) = x P(v) / (1 + x), for the same v, up to 8, to 2^-25.7 and 2^-53.3.
inline constexpr Table i1e_fit{
    .for_f32 = {0x1.1e51bp-2, -0x1.94104ep-2, 0x1.8150e2p-2, -0x1.0f86fp-3, -0x1.e06ea2p-2,
                0x1.1ccb9cp+0, -0x1.39ac28p+0, 0x1.45c926p-1, 0x1.d9caa4p-5, -0x1.ce77dcp-3,
                0x1.3749dp-6, 0x1.ee5fb2p-5, -0x1.a673b8p-9},
    .for_f64 = {0x1.1e51afad0a1c2p-2,   -0x1.94104ea85339dp-2,  0x1.8150fef0e9f6p-2,
                -0x1.0f8634728dfeep-3,  -0x1.e0717ef3b9a95p-2,  0x1.1cc8414c48a06p+0,
                -0x1.39a4958fd67cep+0,  0x1.462e869636c74p-1,   0x1.d54f8a5879628p-5,
                -0x1.d9f6728115474p-3,  0x1.45024f6d7d754p-6,   0x1.4844404add4f8p-4,
                -0x1.8f8a1bcaafda1p-10, -0x1.e0775c2f7fa6dp-6,  -0x1.add916439ea25p-8,
                0x1.2318d147fe8b6p-7,   0x1.7d4b624400b0dp-8,   -0x1.d99a8db4005dcp-11,
                -0x1.6a667e422168p-9,   -0x1.100513e594881p-10, 0x1.80fd2a2eb22bbp-11,
                0x1.6ffc738819a2cp-11,  -0x1.6013dac13640bp-13, -0x1.610650e613653p-13,
                0x1.d862ecaca242fp-14}};

/// i0e(x) = P(8 / x - 1/2) / sqrt(x), from 8, to 2^-23.5 and 2^-53.8.
inline constexpr Table i0e_tail_fit{
    .for_f32 = {0x1.9bd42ap-2, 0x1.b875bcp-8, 0x1.1d6022p-11, 0x1.84129ap-14, 0x1.ca35d6p-16},
    .for_f64 = {0x1.9bd428ad249a5p-2,   0x1.b87969bb93aeap-8,   0x1.1daa72b5c1a65p-11,
                0x1.75e5ee752f9dfp-14,  0x1.8e513cfa9d36ep-16,  0x1.3f499b576adeap-17,
                0x1.7d0c66443537dp-18,  0x1.51d367271bd09p-18,  0x1.729452c4346ccp-18,
                0x1.03089d7e18287p-18,  -0x1.d7fed75b3e90fp-18, -0x1.ca68912d378e2p-16,
                -0x1.567f69a9cd6adp-16, 0x1.fa5ce2ebff2c5p-15,  0x1.bbf13535af9cap-14,
                -0x1.b4cdc13278e4fp-14, -0x1.3234b685ef6aep-12, 0x1.3988d9cb6e1acp-13,
                0x1.21a285572540cp-11,  -0x1.461525e5e269fp-13, -0x1.57c8cdf09a995p-11,
                0x1.5b1a935f793bap-14,  0x1.7d30ebe3ab9dap-12}};

/// i1e(x) = P(8 / x - 1/2) / sqrt(x), from 8, to 2^-23.6 and 2^-54.6.
inline constexpr Table i1e_tail_fit{
    .for_f32 = {0x1.8ebe78p-2, -0x1.3f785p-6, -0x1.cb9802p-11, -0x1.048dacp-13, -0x1.10839ep-15},
    .for_f64 = {0x1.8ebe783a8403p-2,    -0x1.3f796198ee60bp-6,  -0x1.cbc54df1df50dp-11,
                -0x1.f89c23093786dp-14, -0x1.ec8e11d2552edp-16, -0x1.76137488b0f1cp-17,
                -0x1.ad8b783bb2b76p-18, -0x1.727e7076c0953p-18, -0x1.91dc0bb52f58bp-18,
                -0x1.2117df39b40d2p-18, 0x1.d5d367f7959dp-18,   0x1.e024afc8bc899p-16,
                0x1.80aa5021ba29ep-16,  -0x1.00eb3b90cbe1fp-14, -0x1.dfe9ac0220b47p-14,
                0x1.ae4f42f0fbc55p-14,  0x1.49fe7a53125d7p-12,  -0x1.2d20ea275e742p-13,
                -0x1.3a1354ccb23b9p-11, 0x1.33bc34249d735p-13,  0x1.786ad16725eccp-11,
                -0x1.445b035ed087ep-14, -0x1.a5d5c0a2ed9abp-12}};

}  // namespace cotan::detail::special
