# Three Valkey servers, whose primary is the Lease's holder. See docs/databases.md.
#
#   helm install valkey charts/leasehold-app --wait --values deploy/examples/valkey/values.yaml \
#     --set leasehold.image.repository=registry.example.com/leasehold
kind: StatefulSet
replicas: 3
image: valkey/valkey:9.1
command: [
  valkey-server,
  # A replica of nothing takes no writes, and lets no other copy it while it is empty.
  --replicaof, 127.0.0.1, "0",
  # With no file, a server that restarts is empty and not stale, which the check can tell.
  --save, "", --repl-diskless-load, swapdb, --repl-diskless-sync-delay, "0",
  # Any pod may connect: add a password or a NetworkPolicy.
  --protected-mode, "no",
  ]
ports:
  - {name: valkey, containerPort: 6379}

leasehold:
  # Clients connect to the Service valkey-leader, and are disconnected when the primary changes.
  routing: {mode: proxy}
  # Writes go on while the API server is down. If all pods die at once, new ones wait this long.
  outageGrace: 5m
  # The data is only in memory, so a drain may take just one pod at a time.
  podDisruptionBudget: {enabled: true}
  supervise:
    enabled: true
    promote: |
      valkey-cli -e config set min-replicas-to-write 0 && valkey-cli -e replicaof no one
    # Refuses writes, waits until the replicas have all that it took, and sends its clients away.
    demote: |
      valkey-cli -e config set min-replicas-to-write 1000 || exit
      replicas=$(valkey-cli info replication | grep -c state=online)
      printf 'publish leasehold demoted\nwait %s 3000\n' "$replicas" | valkey-cli
      valkey-cli -e replicaof 127.0.0.1 0 && valkey-cli -e client kill type normal
    # Fails until the sync is over.
    follow: |
      valkey-cli -e replicaof "$LEASEHOLD_LEADER_ADDRESS" 6379 || exit
      valkey-cli info replication | grep -q master_link_status:up
    check: |
      info=$(timeout 5 valkey-cli -e info) || exit
      case $info in
        *loading:1* | *master_sync_in_progress:1*) echo syncing; exit 1 ;;
        *:keys=*) echo 100 ;;
        *) echo 1 ;;
      esac
