"""Every number behind a choice of strategy, of counting method or of search, with what it trades.

None changes a result. `strategies/steps/choices` and `ttree/search/costs` make the choices. Judge
a change by `scripts/benchmark.py`, on its tuning rows and on those that were held out.
"""

# Rows or bit matrices, from pass 2 on

SMALL_TRIANGLE, LARGEST_TRIANGLE = 1 << 22, 1 << 26
"""In cells. A triangle counts faster than lists, but every rank must clear it and sum it."""
PAIRS_A_CELL = 4
"""Between those sizes, a triangle pays if a rank has this many pairs to count for each cell."""
FEW_BRANCHES = 32
"""If the branches left hold under one in so many items, to count all pairs is mostly waste."""
MATRIX_OVERHEAD = 3
"""Matrices must also be moved, and real items have more partners than chance would give them."""
MOST_ROW_SCANS = 8
"""Rows that do not fit are scanned once for each part that does. Past this, matrices are better."""
MANY_REPEATS = 4
"""Rows can have weights, which pays if merging the equal ones leaves one in so many items."""
WORD_ITEMS = 64
"""With no more items, the search of a matrix merges rows better, and is shared more evenly."""
SHORT_ROW_SHARE = 8
"""Likewise if a row holds over one in so many of the items."""
MOST_ROW_COPIES = 8
"""A row goes to the owner of each of its items. With more copies, traffic outweighs the weights."""

# Moving the matrices, or counting every candidate on every rank

BYTES_WORTH_A_CANDIDATE = 64
"""To move so many bytes of matrices costs what it does to handle a candidate on every rank."""
FREE_BYTES = 2 << 20
"""So much moves in no time worth weighing."""
CACHE_BYTES = 2 << 20
"""A branch that is larger leaves the cache when one rank has it all, but not when it is shared."""
DEEP_SCANS = 150
"""A tree that takes so many scans of its matrices repays any move. The paper's take under 30."""
CHEAP_CANDIDATES = 200_000
"""So many cost little on every rank, and one more pass gives finer tasks."""
COLUMNS_A_CANDIDATE = 4096
"""So many columns cost as much to count as a candidate does to handle."""
CHEAP_MERGING = 3e6
"""Columns that a rank merges in a few hundredths of a second. Finer tasks each merge their own."""

# Sharing out the work. More tasks keep the ranks level, and each costs a message and its set-up.

TASKS_A_RANK, TASKS_A_PEER = 64, 12
"""The most for each rank, and how many for each rank of the job: few are easily kept level."""
LEAST_TASK = 2e6
"""In vectors counted. A smaller task costs more to handle than to mine."""
LEAST_ROW_TASK = 2e4
"""The same for a task that is mined from rows, in items."""
HEAVY_TASK = 1.5
"""A branch of so many tasks' work is split, though each part then merges its rows anew."""
LEVEL_BATCHES, LEAST_BATCH = 48, 5e7
"""More batches of branches save finer checkpoints, but each takes an exchange in every pass."""
TOLERATED_SKEW = 1.05
"""Below this load, over its fair one, moving a rank's rows costs more than waiting for it."""
SPEED_NOISE = 1.25
"""Ranks that read within this factor of the usual speed will most likely count at that speed."""
PAIRS_AN_ITEM = 5
"""What an item adds to a rank's load beyond its pairs, in pairs."""
NODE_VECTORS, CANDIDATE_VECTORS = 40.0, 3.0
"""What a node and a candidate cost in the estimate of a task, besides their columns."""

# Counting by rows or by bits, in CPU cycles

TRANSPOSED_ITEM = 5
"""To set an item's bit in a transposed block."""
TRIANGLE_WORD, TRIANGLE_PAIR = 1, 2
"""In pass 2: to count a pair in 64 transposed rows, or in one row."""
PROJECTED_WORD, PROJECTED_ITEM, PROJECTED_PAIR = 1.4, 25, 3
"""In the projection: for a word of transposed rows, or else for each item and pair in a row."""
ROW_ITEM, ROW_PAIR, COPIED_PAIR = 12, 2, 4
"""In the search from rows: for an item, for a pair, and to send and copy a pair."""
NODE, CANDIDATE = 20, 8
"""In a matrix, besides the columns."""
WORDS_A_CYCLE, COLUMNS_A_CYCLE = 2, 512
"""How fast columns are counted: beside merged rows, and beside plain ones."""
CONVERSION, TRANSPOSED_WORD, MERGED_ROW = 2000, 128, 10
"""To merge a group's rows: once, for each word of its matrix, and for each row."""
TABLE_ROW = 3
"""To add a merged row to a table of subsets, in which each cell costs 1."""
TYPICAL_COLUMNS_A_WORD = 40
"""Below a group most nodes are barely frequent, and their words are about this full."""

# Shortcuts inside a search

PAIRS_WORTH_A_SCAN = 64
"""With so many pairs for each item, to look for equal columns costs less than it can save."""
LONG_ROWS = 16
"""Rows are long if their pairs fill more than one in so many of a group's cells."""
LARGE_GROUP = 32
"""A larger group looks for members that a guard dominates, which costs a count of them all."""
FEW_DOMINATED = 8
"""It stops once a look drops fewer than one in so many."""
FIRST_GUARDS, GUARD_GROWTH = 8, 4
"""Guards are counted in growing batches. Small ones refute a node sooner, large ones run faster."""
FEW_ROWS_MEMBERS = 6
"""Fewer members do not repay packing a group's few rows into words."""
SPARSE_MASK_MEMBERS, SPARSE_MASK_WORDS = 6, 4
"""So many candidates repay listing a mask's words, if no more than these are in use."""
SQUEEZED_MEMBERS, SQUEEZE_DELAY, SQUEEZE_PASSES = 6, 4, 2
"""To squeeze rows pays if the words saved after the first few members outweigh some passes."""
MERGED_MAXIMAL_COUNT = 2048
"""Rows that must agree on the guards too merge little, which only beats a matrix this wide."""
SCALED_GAIN = 2
"""A scaled matrix is counted without vectors, so it must be this many times narrower."""
COUNTERS_A_VISIT = 8
"""Up to so many counters for each item visited, to scan them beats going over the rows again."""
SORTED_ROW = 16
"""A longer row may be sorted by marks, which takes a scan of all items but is not quadratic."""
TRIAL_ITEMS = 1 << 19
"""Merging equal rows is given up if it has saved less than a quarter after so many items."""
