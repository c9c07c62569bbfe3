from parallel_arm.cli import run

run()
