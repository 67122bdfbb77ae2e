# A second stage to copy and edit; docs/configuration.md lists every key.

# The original classes, which results are reported in.
nc: 5
names: [Car, Taxi, Person, Backpack, Handbag]

# The detector's classes, in its order, and the original class that stands for each in models.yml.
merged_names: [Car/Taxi, Person, Backpack/Handbag]
mapping:
  Car/Taxi: Car
  Person: Person
  Backpack/Handbag: Backpack

# With these, a detector trained on the original classes works too.
groups:
  Car/Taxi: [Car, Taxi]
  Backpack/Handbag: [Backpack, Handbag]
