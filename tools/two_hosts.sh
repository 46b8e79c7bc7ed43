#!/usr/bin/env bash
# Runs a command as two ranks in two network namespaces, which only TCP joins. It needs root,
# iproute2 and Open MPI. RATE, such as 1gbit, limits the link in each direction.
set -euo pipefail

# mpirun calls this in place of ssh.
if [[ ${1:-} == --on ]]; then
  exec ip netns exec "cotan-${2##*.}" unshare --uts sh -c "hostname cotan-${2##*.}; ${*:3}"
fi

trap 'ip netns delete cotan-1; ip netns delete cotan-2' EXIT
ip netns add cotan-1
ip netns add cotan-2
ip -n cotan-1 link add wire type veth peer name wire netns cotan-2
for host in 1 2; do
  ip -n "cotan-$host" address add "10.77.0.$host/24" dev wire
  ip -n "cotan-$host" link set wire up
  ip -n "cotan-$host" link set lo up
  [[ -z ${RATE:-} ]] || tc -n "cotan-$host" qdisc add dev wire root tbf rate "$RATE" burst 32k latency 20ms
done

ip netns exec cotan-1 mpirun --allow-run-as-root --bind-to none --host 10.77.0.1,10.77.0.2 \
  --mca plm_rsh_agent "$(realpath "$0") --on" --mca pml ob1 --mca btl tcp,self \
  --mca btl_tcp_if_include wire "$@"
