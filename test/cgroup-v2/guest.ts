// A QEMU guest with cgroup v2 and systemd. Its root is this machine's, shared read-only, so it has Node and runc.
import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { run } from '../support/programs.ts';

const modules =
  'virtio_pci 9pnet_virtio 9p overlay veth br_netfilter tun nft_chain_nat nft_nat nft_masq nft_ct nft_numgen nft_fib_ipv4 nft_reject_ipv4';

const unit = `[Unit]
DefaultDependencies=no
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Type=oneshot
Delegate=yes
ExecStart=/bin/bash /job
StandardOutput=tty
StandardError=tty
TTYPath=/dev/ttyS0
`;

const init = (moduleFiles: string[]) => `#!/busybox sh
for module in ${moduleFiles.join(' ')}; do /busybox insmod /$module; done
/busybox mkdir /host /own /root
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
/busybox mount -t tmpfs tmpfs /own
/busybox mkdir /own/upper /own/work
/busybox mount -t overlay -o lowerdir=/host,upperdir=/own/upper,workdir=/own/work overlay /root
/busybox cp /job /root/job
/busybox cp /unit /root/etc/systemd/system/job.service
/busybox rm -f /root/.dockerenv
exec /busybox switch_root /root /lib/systemd/systemd --unit=job.service
`;

/** Runs a bash script as a service in the guest, which has no network, and gives what the console showed. */
export async function runInGuest(folder: string, script: string) {
  const kernel = (await run('tools/guest-kernel', [])).trim();
  const [version] = readdirSync(join(kernel, 'lib/modules'));
  const plan = await run('modprobe', ['-d', kernel, '-S', version, '--show-depends', '--all', ...modules.split(' ')]);
  const files = [...new Set(plan.match(/\S+\.ko\S*/g))];

  const root = join(folder, 'initramfs');
  mkdirSync(root);
  for (const path of [...files, '/bin/busybox']) cpSync(path, join(root, basename(path)), { dereference: true });
  const texts = { init: init(files.map((path) => basename(path))), unit, job: script };
  for (const [name, text] of Object.entries(texts)) writeFileSync(join(root, name), text, { mode: 0o755 });
  await run('sh', ['-c', 'find . | cpio --quiet -o -H newc >../initrd'], { cwd: root });

  const machine = '-M q35 -accel tcg -cpu max -m 2048 -nodefaults -display none -no-reboot -serial stdio';
  const share = 'local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap';
  const boot = [
    '-kernel',
    join(kernel, 'vmlinuz'),
    '-initrd',
    join(folder, 'initrd'),
    '-append',
    'console=ttyS0 quiet panic=-1 mitigations=off',
  ];
  return run('qemu-system-x86_64', [...machine.split(' '), '-virtfs', share, ...boot], { timeoutMs: 600_000 });
}
