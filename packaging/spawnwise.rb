class Spawnwise < Formula
  desc "@DESCRIPTION@"
  homepage "@REPOSITORY@"
  version "@VERSION@"
  license "MIT"

@DOWNLOADS@

  def install
    bin.install "spawnwise"
    man1.install Dir["man/*.1"]
    bash_completion.install "completions/spawnwise.bash" => "spawnwise"
    zsh_completion.install "completions/spawnwise.zsh" => "_spawnwise"
    fish_completion.install "completions/spawnwise.fish"
  end

  test do
    assert_match "cost", shell_output("#{bin}/spawnwise estimate plan --tasks 5 --json")
  end
end
