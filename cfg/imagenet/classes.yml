# COCO's classes keep their ids, and the finer classes follow. There is no merged_names, so any detector
# with classes named dog, cat, bird, car, truck and boat will do.
names: [
  # COCO
  person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant,
  stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe,
  backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat,
  baseball glove, skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl,
  banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch,
  potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven,
  toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier, toothbrush,
  # Dogs
  Chihuahua, Japanese spaniel, Maltese dog, Pekinese, Shih-Tzu, Blenheim spaniel, papillon, toy terrier,
  Rhodesian ridgeback, Afghan hound, basset hound, beagle, bloodhound, bluetick coonhound,
  black-and-tan coonhound, Walker hound, English foxhound, redbone coonhound, borzoi, Irish wolfhound,
  Italian greyhound, whippet, Ibizan hound, Norwegian elkhound, otterhound, Saluki, Scottish deerhound,
  Weimaraner, Staffordshire bullterrier, American Staffordshire terrier, Bedlington terrier, Border terrier,
  Kerry blue terrier, Irish terrier, Norfolk terrier, Norwich terrier, Yorkshire terrier,
  wire-haired fox terrier, Lakeland terrier, Sealyham terrier, Airedale, cairn terrier, Australian terrier,
  Dandie Dinmont, Boston terrier, miniature schnauzer, giant schnauzer, standard schnauzer, Scotch terrier,
  Tibetan terrier, silky terrier, soft-coated wheaten terrier, West Highland white terrier, Lhasa Apso,
  flat-coated retriever, curly-coated retriever, golden retriever, Labrador retriever,
  Chesapeake Bay retriever, German short-haired pointer, vizsla, English setter, Irish setter,
  Gordon setter, Brittany spaniel, Clumber spaniel, English springer, Welsh springer spaniel,
  cocker spaniel, Sussex spaniel, Irish water spaniel, kuvasz, schipperke, groenendael, malinois, briard,
  kelpie, komondor, Old English sheepdog, Shetland sheepdog, collie, Border collie, Bouvier des Flandres,
  Rottweiler, German shepherd, Doberman, miniature pinscher, Greater Swiss Mountain dog,
  Bernese mountain dog, Appenzeller, Entlebucher, boxer, bull mastiff, Tibetan mastiff, French bulldog,
  Great Dane, Saint Bernard, Eskimo dog, malamute, Siberian husky, dalmatian, affenpinscher, basenji, pug,
  Leonberg, Newfoundland, Great Pyrenees, Samoyed, Pomeranian, chow chow, keeshond, Brabancon griffon,
  Pembroke corgi, Cardigan corgi, toy poodle, miniature poodle, standard poodle, Mexican hairless,
  # Cats
  tabby cat, tiger cat, Persian cat, Siamese cat, Egyptian cat,
  # Birds
  rooster, hen, ostrich, brambling, goldfinch, house finch, junco, indigo bunting, robin, bulbul, jay,
  magpie, chickadee, water ouzel, kite hawk, bald eagle, vulture, great grey owl, black grouse, ptarmigan,
  ruffed grouse, prairie chicken, peacock, quail, partridge, African grey parrot, macaw,
  sulphur-crested cockatoo, lorikeet, coucal, bee eater, hornbill, hummingbird, jacamar, toucan, duck,
  red-breasted merganser, goose, black swan, white stork, black stork, spoonbill, flamingo,
  little blue heron, American egret, bittern, crane, limpkin, European gallinule, American coot, bustard,
  ruddy turnstone, red-backed sandpiper, redshank, dowitcher, oystercatcher, pelican, king penguin,
  albatross,
  # Cars and trucks
  ambulance, station wagon, taxi, convertible, fire engine, garbage truck, jeep, limousine, minivan,
  Model T, moving van, pickup truck, police van, racing car, recreational vehicle, sports car, tow truck,
  trailer truck,
  # Boats
  aircraft carrier, canoe, catamaran, container ship, fireboat, gondola, lifeboat, ocean liner, pirate ship,
  schooner, speedboat, submarine, trimaran, yawl,
]
