#!/usr/bin/env bash
# clickhouse.sh single|cluster FOLDER: runs ClickHouse on free ports of 127.0.0.1, with its data in
# FOLDER. The cluster is named "fleet", and has 2 shards of 2 replicas and a ZooKeeper.
#
# It prints "ready" and each server's URL, and then obeys lines of its input: "kill N" and
# "start N", which it answers with "done". All ends with the input, or with this script.
# Besides "default" there are the users "writer" and "reader", whose password is "open sesame".
set -euo pipefail

case ${1:-}/$# in
single/2) nodes=(1) ;;
cluster/2) nodes=(1 2 3 4) ;;
*) echo "Usage: $0 single|cluster FOLDER" >&2 && exit 2 ;;
esac
kind=$1
mkdir -p "$2"
cd "$2"
declare -A pids

listens() {
	(: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# Sets base to the first of 16 free ports, below those that the kernel hands out.
choose_ports() {
	local port
	base=$((10000 + 16 * (SRANDOM % 1300)))
	for ((port = base; port < base + 16; port++)); do
		! listens "$port" || { choose_ports && return; }
	done
}

# launch NAME COMMAND...
launch() {
	setpriv --pdeathsig KILL "${@:2}" </dev/null >>"$1.log" 2>&1 &
	pids[$1]=$!
}

stop() {
	kill -KILL "${pids[$1]}" 2>/dev/null || true
	wait "${pids[$1]}" 2>/dev/null || true
	unset "pids[$1]"
}

stop_all() {
	local name
	for name in "${!pids[@]}"; do
		stop "$name"
	done
}

# await NAME COMMAND...
await() {
	until "${@:2}"; do
		if ! kill -0 "${pids[$1]}" 2>/dev/null; then
			tail -n 20 "$1.log" >&2
			exit 1
		fi
		sleep 0.05
	done
}

# ZooKeeper opens its port before it serves, and ClickHouse does not wait for it.
zookeeper_serves() {
	(exec 3<>"/dev/tcp/127.0.0.1/$base" && echo srvr >&3 && timeout 2 grep -q ^Mode: <&3) 2>/dev/null
}

start_zookeeper() {
	printf '%s\n' tickTime=500 maxSessionTimeout=60000 forceSync=no "dataDir=$PWD/zookeeper" \
		"clientPort=$base" clientPortAddress=127.0.0.1 admin.enableServer=false >zoo.cfg
	launch zookeeper java -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
		-Dzookeeper.jmx.log4j.disable=true -cp /usr/share/java/zookeeper.jar \
		org.apache.zookeeper.server.ZooKeeperServerMain zoo.cfg
	await zookeeper zookeeper_serves
}

# user NAME PASSWORD PROFILE
user() {
	echo "<$1><password>$2</password><networks><ip>127.0.0.1</ip></networks>"
	echo "<profile>$3</profile><quota>default</quota></$1>"
}

shard() {
	echo "<shard><internal_replication>true</internal_replication>"
	printf '<replica><host>127.0.0.1</host><port>%d</port></replica>\n' $((base + 4 + $1)) $((base + 4 + $2))
	echo "</shard>"
}

membership() {
	cat <<-END
		<interserver_http_host>127.0.0.1</interserver_http_host>
		<interserver_http_port>$((base + 8 + $1))</interserver_http_port>
		<zookeeper>
		  <node><host>127.0.0.1</host><port>$base</port></node>
		  <session_timeout_ms>10000</session_timeout_ms>
		</zookeeper>
		<merge_tree><!-- or a server that was killed with little data may refuse to start -->
		  <replicated_max_ratio_of_wrong_parts>1</replicated_max_ratio_of_wrong_parts>
		</merge_tree>
		<distributed_ddl><path>/clickhouse/ddl</path></distributed_ddl>
		<macros><shard>$((($1 + 1) / 2))</shard><replica>node$1</replica></macros>
		<remote_servers><fleet>$(shard 1 2) $(shard 3 4)</fleet></remote_servers>
	END
}

start_node() {
	cat >"node$1.xml" <<-END
		<yandex>
		<logger><level>warning</level><console>1</console></logger>
		<listen_host>127.0.0.1</listen_host>
		<http_port>$((base + $1))</http_port>
		<tcp_port>$((base + 4 + $1))</tcp_port>
		<path>node$1/</path>
		<mark_cache_size>268435456</mark_cache_size>
		<timezone>Asia/Kathmandu</timezone><!-- so that nothing can rely on UTC -->
		<profiles><default/><reading><readonly>1</readonly></reading></profiles>
		<quotas><default/></quotas>
		<users>
		  $(user default '' default)
		  $(user writer 'open sesame' default)
		  $(user reader 'open sesame' reading)
		</users>
		$([[ $kind == single ]] || membership "$1")
		</yandex>
	END
	launch "node$1" /usr/sbin/clickhouse-server "--config-file=$PWD/node$1.xml"
}

await_node() {
	await "node$1" listens $((base + $1))
	await "node$1" listens $((base + 4 + $1))
}

trap stop_all EXIT
choose_ports
[[ $kind == single ]] || start_zookeeper
urls=()
for node in "${nodes[@]}"; do
	start_node "$node"
	urls+=("http://127.0.0.1:$((base + node))")
done
for node in "${nodes[@]}"; do
	await_node "$node"
done
echo "ready ${urls[*]}"

while read -r verb node; do
	case $verb in
	kill) stop "node$node" ;;
	start) start_node "$node" && await_node "$node" ;;
	*) echo "there is only: kill N, start N" >&2 ;;
	esac
	echo "done"
done
