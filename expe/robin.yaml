# One simulation for robin, Batsim's experiment runner. From the top folder: robin expe/robin.yaml
# For real Batsim, write `batsim` in place of `noctule-batsim`. For another scheduler, change schedcmd.
batcmd: noctule-batsim -p platforms/pfs.xml -w workloads/profiles.json -e out/robin/out -s tcp://127.0.0.1:28000
schedcmd: noctule serve --policy easy -s tcp://127.0.0.1:28000 --out out/robin/run --overwrite
output-dir: out/robin
simulation-timeout: 3600
ready-timeout: 10
success-timeout: 60
failure-timeout: 5
